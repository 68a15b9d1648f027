import { ApiProperty } from '@nestjs/swagger';
import { ValidateBy, type ValidationArguments } from 'class-validator';
import { IsId } from '../http/fields.js';
import { Amount, Entry } from '../points/points.dto.js';

export class Transfer extends Amount {
  @IsId('alice')
  from!: string;

  @IsId('bob')
  @ValidateBy({
    name: 'isNotSender',
    validator: {
      validate: (to: unknown, { object }: ValidationArguments) => to !== (object as Transfer).from,
      defaultMessage: () => 'to must be another user than from',
    },
  })
  to!: string;
}

export class TransferEntries {
  @ApiProperty({ description: "The sender's entry" })
  from!: Entry;

  @ApiProperty({ description: "The receiver's entry" })
  to!: Entry;
}
