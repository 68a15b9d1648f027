import type { ServerResponse } from 'node:http';
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { Injectable } from '@nestjs/common';
import { catchError, finalize, Observable } from 'rxjs';
import { ignore } from '../../ignore.js';
import { context } from '../../lock/call/context.js';
import { enclosingHolder } from '../../lock/call/current-holder.js';
import { Cancellation } from '../../lock/support/cancellation.js';
import type { InterceptedCall } from './intercepted-call.js';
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
      const client = response && watchClient(response);
      let markFinalized = ignore;
      const intercepted: InterceptedCall = {
        kind: 'handler',
        enclosing: enclosingHolder(),
        scope: context.getStore()?.scope,
        handler: host.getHandler(),
        cancelled: client?.signal,
        finalized: new Promise((resolve) => (markFinalized = resolve)),
      };
      return context.run(intercepted, () =>
        next
          .handle()
          .pipe(
            catchError(async (error: unknown) => {
              throw await forTransport(error, host);
            }),
            finalize(() => {
              client?.stop();
              markFinalized();
            }),
          )
          .subscribe(subscriber),
      );
    });
  }
}

/** The signal aborts when the client leaves without an answer, or Nest stops listening. */
function watchClient(response: ServerResponse): { signal: Cancellation; stop(): void } {
  const signal = new Cancellation();
  const stop = (): void => {
    response.off('close', onClose);
    signal.abort('The client went away, or the request was ended.');
  };
  const onClose = (): void => {
    // An app may answer first, and let the handler run on.
    if (!response.writableEnded) stop();
  };
  if (response.destroyed) onClose();
  else response.on('close', onClose);
  return { signal, stop };
}
