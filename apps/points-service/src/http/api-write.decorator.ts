import { applyDecorators, type Type } from '@nestjs/common';
import { ApiHeader, ApiOperation, ApiResponse } from '@nestjs/swagger';

const FAILURES = {
  400: 'Bad input; the message names the field',
  409: 'The lock stayed busy; nothing changed',
  422: 'The Idempotency-Key belongs to another request',
  500: 'With the code LOCK_LOST: the lock was lost, and nothing changed',
  503: 'Redis or PostgreSQL is unavailable',
};

/** Describes a write to Swagger: its own answers, and those that every write can give. */
export function ApiWrite(
  summary: string,
  success: { status: number; type: Type },
  refusals: Record<number, string> = {},
): MethodDecorator {
  return applyDecorators(
    ApiOperation({ summary }),
    ApiHeader({
      name: 'Idempotency-Key',
      required: false,
      description: 'A repeat with the same key gets the first answer, and changes nothing',
    }),
    ApiResponse(success),
    ...[...Object.entries(FAILURES), ...Object.entries(refusals)].map(([status, description]) =>
      ApiResponse({ status: Number(status), description }),
    ),
  );
}
