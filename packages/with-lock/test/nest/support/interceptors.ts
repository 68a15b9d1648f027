import { type NestInterceptor, RequestTimeoutException } from '@nestjs/common';
import { mergeWith, type OperatorFunction } from 'rxjs';

/** An app's own interceptor, which pipes the handler's stream through one operator. */
export function piping(operator: OperatorFunction<any, unknown>): NestInterceptor {
  return { intercept: (_host, next) => next.handle().pipe(operator) };
}

/** Does what `timeout()` does, but at an event, so that a slow machine can't change the order. */
export function timingOutAt(moment: Promise<unknown>): NestInterceptor {
  return piping(mergeWith(moment.then(() => Promise.reject(new RequestTimeoutException()))));
}
