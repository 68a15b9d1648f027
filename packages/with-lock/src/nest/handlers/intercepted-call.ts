import type { Frame } from '../../lock/call/context.js';
import { context } from '../../lock/call/context.js';
import type { Holder } from '../../lock/call/holder.js';
import type { WaitSignal } from '../../lock/support/cancellation.js';

/**
 * One call of a route or message handler by Nest. `LockInterceptor` puts it in the async context,
 * where the wrapper of the handler finds it.
 */
export interface InterceptedCall extends Frame {
  readonly kind: 'handler';
  /** The lock that a middleware or an outer interceptor holds around the handler. */
  readonly enclosing: Holder | undefined;
  /** The function that Nest is about to call. It is cleared then, so that it matches only once. */
  handler: unknown;
  /** Ends the wait for the handler's own lock. */
  readonly cancelled: WaitSignal | undefined;
  /** Resolves when Nest has stopped listening to the handler. */
  readonly finalized: Promise<void>;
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
