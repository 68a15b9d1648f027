import type { ServerResponse } from 'node:http';
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { Injectable } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { catchError, Observable } from 'rxjs';
import { context } from '../../lock/call/context.js';
import { Cancellation } from '../../lock/support/cancellation.js';
import { CLIENT_GONE, InterceptedCall } from './intercepted-call.js';
import { forTransport, httpResponse } from './transport-errors.js';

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
      const response = httpResponse(host);
      const cancelled = response && watchClient(response, subscriber);
      const intercepted = new InterceptedCall(host.getHandler(), cancelled);
      const translate = catchError(async (error: unknown) => {
        throw await forTransport(error, host);
      });
      subscriber.add(intercepted);
      return context.run(intercepted, () => translate(next.handle()).subscribe(subscriber));
    });
  }
}

/** It aborts when the client leaves without an answer. */
function watchClient(response: ServerResponse, during: Subscription): Cancellation {
  const cancelled = new Cancellation();
  const onClose = (): void => {
    // An app may answer first, and let the handler run on.
    if (!response.writableEnded) cancelled.abort(CLIENT_GONE);
  };
  if (response.destroyed) onClose();
  else response.on('close', onClose);
  during.add(() => response.off('close', onClose));
  return cancelled;
}
