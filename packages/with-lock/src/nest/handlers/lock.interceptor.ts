import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { Injectable } from '@nestjs/common';
import { Observable } from 'rxjs';
import { context } from '../../lock/scope/context.js';
import { InterceptedCall } from './intercepted-call.js';

/**
 * `@WithLock` binds this to its route or message handler. Interceptors run before pipes, so the
 * method's wrapper takes the lock. This tells it when the client has gone and when Nest has stopped
 * listening, and puts refusals in the transport's own terms.
 *
 * Bind it yourself to give the same answers for locks that services take beneath a handler.
 */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  intercept(host: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    return new Observable((subscriber) => {
      const intercepted = new InterceptedCall(host, subscriber);
      // `subscribe` gives `intercepted` back, and rxjs unsubscribes from that when Nest stops listening.
      return context.run(intercepted, () => next.handle().subscribe(intercepted));
    });
  }
}
