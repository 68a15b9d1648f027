import {
  type CallHandler,
  type ExecutionContext,
  HttpException,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { LockLostError } from 'nestjs-with-lock';
import { catchError, type Observable, of } from 'rxjs';

/**
 * Gives what the work itself returned or threw. A fenced write that committed is right even if its
 * lock was lost, and a client that was told otherwise would try again and pay twice.
 *
 * Nested locks wrap one loss in another. The innermost result is the answer, because every locked
 * method here returns what it committed, and its callers pass that on unchanged.
 */
export function outcomeDespiteLoss(error: unknown): unknown {
  if (!(error instanceof LockLostError)) throw error;
  if (error.result !== undefined) return error.result;
  if (error.cause instanceof HttpException) return outcomeDespiteLoss(error.cause);
  throw error;
}

@Injectable()
export class LostLockInterceptor implements NestInterceptor {
  intercept(_context: ExecutionContext, next: CallHandler): Observable<unknown> {
    return next.handle().pipe(catchError((error) => of(outcomeDespiteLoss(error))));
  }
}
