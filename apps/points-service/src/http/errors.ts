import { HttpException, HttpStatus } from '@nestjs/common';

/** Has the same body as the lock's own errors, so that a client reads both one way. */
export class ApiError extends HttpException {
  constructor(statusCode: HttpStatus, code: string, message: string, cause?: unknown) {
    super({ statusCode, code, message }, statusCode, { cause });
  }
}

/** A final "no", decided on the data. Unlike a passing failure, it uses up an idempotency key. */
export class Refusal extends ApiError {
  constructor(code: string, message: string, status: HttpStatus = HttpStatus.UNPROCESSABLE_ENTITY) {
    super(status, code, message);
  }
}

export class TooSoonError extends ApiError {
  constructor(readonly retryAfter: number) {
    super(HttpStatus.TOO_MANY_REQUESTS, 'TOO_SOON', `Leave ${retryAfter} ms between attempts`);
  }
}
