import { HttpException, HttpStatus } from '@nestjs/common';

export type LockErrorCode =
  | 'LOCK_BUSY'
  | 'LOCK_UNAVAILABLE'
  | 'LOCK_CANCELLED'
  | 'LOCK_LOST'
  | 'LOCK_KEY_INVALID'
  | 'LOCK_TICKET_GONE';

export interface LockErrorFacts {
  readonly keys: readonly string[];
  readonly detail: string;
  readonly cause?: unknown;
}

/** `message` reaches clients, so it is fixed text. What may name a key or a host is in `detail`. */
export abstract class LockError extends HttpException {
  readonly code: LockErrorCode;
  readonly keys: readonly string[];
  /** What happened, for logs. */
  readonly detail: string;

  protected constructor(
    code: LockErrorCode,
    statusCode: HttpStatus,
    message: string,
    { keys, detail, cause }: LockErrorFacts,
  ) {
    super({ statusCode, code, message }, statusCode, { cause });
    this.code = code;
    this.keys = keys;
    this.detail = detail;
  }
}

/** Someone else had the key for the whole wait. This call's work did not run, but its caller's may have. */
export class LockBusyError extends LockError {
  /** A suggestion of when to try again, in milliseconds. */
  readonly retryAfter: number;

  constructor(facts: LockErrorFacts & { readonly retryAfter: number }) {
    super('LOCK_BUSY', HttpStatus.CONFLICT, 'The resource is busy. Try again shortly.', facts);
    this.retryAfter = facts.retryAfter;
  }
}

/** Redis could not say whether the key is free. The work did not run. */
export class LockUnavailableError extends LockError {
  constructor(facts: LockErrorFacts) {
    super(
      'LOCK_UNAVAILABLE',
      HttpStatus.SERVICE_UNAVAILABLE,
      'Locking is unavailable. Try again shortly.',
      facts,
    );
  }
}

/** A signal, a client that went away, or shutdown ended the wait. The work did not run. */
export class LockCancelledError extends LockError {
  constructor(facts: LockErrorFacts) {
    super(
      'LOCK_CANCELLED',
      HttpStatus.SERVICE_UNAVAILABLE,
      'The wait for the lock was cancelled.',
      facts,
    );
  }
}

/** Some of the work may have run without the lock. Nothing is undone. */
export class LockLostError extends LockError {
  /** How the work ended. Nothing if it never ran, or has not ended yet. */
  readonly outcome: PromiseSettledResult<unknown> | undefined;
  /** What the work returned. If it threw, its error is the `cause`. */
  readonly result: unknown;

  constructor({
    outcome,
    ...facts
  }: LockErrorFacts & { readonly outcome?: PromiseSettledResult<unknown> }) {
    super(
      'LOCK_LOST',
      HttpStatus.INTERNAL_SERVER_ERROR,
      'The lock was lost before the work ended.',
      outcome?.status === 'rejected' ? { ...facts, cause: outcome.reason } : facts,
    );
    this.outcome = outcome;
    this.result = outcome?.status === 'fulfilled' ? outcome.value : undefined;
  }
}

/** The ticket was used, has expired, is malformed or is for other keys. The work did not run. */
export class LockTicketError extends LockError {
  constructor(facts: LockErrorFacts) {
    super('LOCK_TICKET_GONE', HttpStatus.GONE, 'The ticket is no longer good.', facts);
  }
}

/** No key could be made. The work did not run. */
export class LockKeyError extends LockError {
  constructor(facts: LockErrorFacts) {
    super(
      'LOCK_KEY_INVALID',
      HttpStatus.INTERNAL_SERVER_ERROR,
      'No valid lock key could be made.',
      facts,
    );
  }
}
