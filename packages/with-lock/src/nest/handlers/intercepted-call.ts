import type { Frame } from '../../lock/call/context.js';
import { context } from '../../lock/call/context.js';
import { enclosingHolder } from '../../lock/call/current-holder.js';
import type { Cancellation } from '../../lock/support/cancellation.js';

export const CLIENT_GONE = 'The client went away, or the request was ended.';

/**
 * One call of a route or message handler by Nest. `LockInterceptor` puts it in the async context,
 * where the wrapper of the handler finds it.
 */
export class InterceptedCall implements Frame {
  readonly kind = 'handler';
  /** The lock that a middleware or an outer interceptor holds around the handler. */
  readonly enclosing = enclosingHolder();
  readonly scope = context.getStore()?.scope;
  private markFinalized: (() => void) | undefined = undefined;
  /** Resolves when Nest has stopped listening to the handler. */
  readonly finalized = new Promise<void>((resolve) => (this.markFinalized = resolve));

  /**
   * @param handler The function that Nest is about to call. It is cleared then, so that it matches only once.
   * @param cancelled Ends the wait for the handler's own lock.
   */
  constructor(
    public handler: unknown,
    readonly cancelled: Cancellation | undefined,
  ) {}

  /** rxjs calls this when Nest stops listening. */
  unsubscribe(): void {
    this.cancelled?.abort(CLIENT_GONE);
    this.markFinalized?.();
  }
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
