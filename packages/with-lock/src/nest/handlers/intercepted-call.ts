import type { ServerResponse } from 'node:http';
import { context, enclosingHolder, type LockContext } from '../../lock/scope/context.js';
import { Cancellation } from '../../lock/support/cancellation.js';

const CLIENT_GONE = 'The client went away, or the request was ended.';

/**
 * One call of a route or message handler by Nest. `LockInterceptor` puts it in the async context,
 * where the wrapper of the handler finds it.
 */
export class InterceptedCall implements LockContext {
  readonly kind = 'handler';
  /** The lock that a middleware or an outer interceptor holds around the handler. */
  readonly holder = enclosingHolder();
  readonly scope = context.getStore()?.scope;
  /** Ends the wait for the handler's own lock. Only HTTP has one. */
  readonly cancelled: Cancellation | undefined;
  private isFinalized = false;
  private onFinalized: (() => void) | undefined = undefined;

  /** @param handler The function that Nest is about to call. It is cleared then, so that it matches only once. */
  constructor(
    public handler: unknown,
    private readonly response: ServerResponse | undefined,
  ) {
    this.cancelled = response && new Cancellation();
    if (response?.destroyed) this.onClose();
    else response?.on('close', this.onClose);
  }

  /** Resolves when Nest has stopped listening to the handler. It serves one caller. */
  finalized(): Promise<void> {
    return new Promise((resolve) => (this.isFinalized ? resolve() : (this.onFinalized = resolve)));
  }

  /** rxjs calls this when Nest stops listening. */
  unsubscribe(): void {
    this.response?.off('close', this.onClose);
    this.cancelled?.abort(CLIENT_GONE);
    this.isFinalized = true;
    this.onFinalized?.();
  }

  /** An app may answer first, and let the handler run on. */
  private readonly onClose = (): void => {
    if (!this.response?.writableEnded) this.cancelled?.abort(CLIENT_GONE);
  };
}

/** Gives the call if Nest is calling this wrapper as a handler. Calls beneath it get nothing. */
export function takeInterceptedCall(wrapper: unknown): InterceptedCall | undefined {
  const frame = context.getStore();
  if (frame?.kind !== 'handler') return undefined;
  const intercepted = frame as InterceptedCall;
  if (intercepted.handler !== wrapper) return undefined;
  intercepted.handler = undefined;
  return intercepted;
}
