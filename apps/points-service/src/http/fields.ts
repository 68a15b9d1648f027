import { applyDecorators } from '@nestjs/common';
import { ApiProperty, type ApiPropertyOptions } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { Matches, ValidateBy } from 'class-validator';

export const MAX_AMOUNT = 1_000_000_000;

const ID = /^[A-Za-z0-9_-]{1,64}$/;

export function IsId(example: string): PropertyDecorator {
  return applyDecorators(
    ApiProperty({ type: String, pattern: ID.source, example }),
    Matches(ID, { message: '$property must be 1 to 64 of A-Z a-z 0-9 _ -' }),
  );
}

export function IsWholeNumber(
  minimum: number,
  maximum: number,
  docs: Pick<ApiPropertyOptions, 'example' | 'default' | 'description'> = {},
): PropertyDecorator {
  return applyDecorators(
    ApiProperty({ type: 'integer', minimum, maximum, required: !('default' in docs), ...docs }),
    ValidateBy({
      name: 'isWholeNumber',
      validator: {
        validate: (value: number) =>
          Number.isInteger(value) && value >= minimum && value <= maximum,
        defaultMessage: () => `$property must be a whole number from ${minimum} to ${maximum}`,
      },
    }),
  );
}

/** Reads a number from a path or a query. Anything but plain digits is left for the check to refuse. */
export function FromDigits(): PropertyDecorator {
  return Transform(({ value }: { value: unknown }) =>
    typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value,
  );
}

/** For a write that takes no body, so that a field sent to it is refused and not ignored. */
export class NoFields {}
