import type { ServerResponse } from 'node:http';
import type { ExecutionContext } from '@nestjs/common';
import type { Observer, Subscriber, TeardownLogic } from 'rxjs';
import { context, type LockContext } from '../../lock/scope/context.js';
import { Cancellation } from '../../lock/support/cancellation.js';
import { forTransport, httpResponse } from './transport-errors.js';

const CLIENT_GONE = 'The client went away, or the request was ended.';

/**
 * One call of a route or message handler by Nest. `LockInterceptor` puts it in the async context,
 * where the wrapper of the handler finds it.
 *
 * It also stands between the handler and Nest's subscriber, to put errors in the transport's terms.
 * It has all methods of a subscriber, so rxjs uses it as it is. An operator would cost more than the lock.
 */
export class InterceptedCall implements LockContext, Observer<unknown> {
  readonly kind = 'handler';
  /** The lock that a middleware or an outer interceptor holds around the handler. */
  readonly holder: LockContext['holder'];
  readonly scope: LockContext['scope'];
  /** The function that Nest is about to call. It is cleared then, so that it matches only once. */
  handler: unknown;
  /** Ends the wait for the handler's own lock. Only HTTP has one. */
  readonly cancelled: Cancellation | undefined;
  private readonly response: ServerResponse | undefined;
  private hasCompleted = false;
  private isFinalized = false;
  private onFinalized: (() => void) | undefined = undefined;

  constructor(
    private readonly host: ExecutionContext,
    private readonly subscriber: Subscriber<unknown>,
  ) {
    const around = context.getStore();
    const response = (this.response = httpResponse(host));
    this.holder = around?.holder;
    this.scope = around?.scope;
    this.handler = host.getHandler();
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
    if (this.isFinalized) return;
    this.isFinalized = true;
    // After an error the handler may be called again for this response. After a result, the response is about to go.
    if (!this.hasCompleted) this.response?.off('close', this.onClose);
    this.cancelled?.abort(CLIENT_GONE);
    this.onFinalized?.();
  }

  error(error: unknown): void {
    const fail = (reason: unknown): void => this.subscriber.error(reason);
    forTransport(error, this.host).then(fail, fail);
  }

  next(value: unknown): void {
    this.subscriber.next(value);
  }

  complete(): void {
    this.hasCompleted = true;
    this.subscriber.complete();
  }

  get closed(): boolean {
    return this.subscriber.closed;
  }

  add(teardown: TeardownLogic): void {
    this.subscriber.add(teardown);
  }

  remove(teardown: Exclude<TeardownLogic, void>): void {
    this.subscriber.remove(teardown);
  }

  /** An app may answer first, and let the handler run on. */
  private readonly onClose = (): void => {
    if (!this.response?.writableEnded) this.cancelled?.abort(CLIENT_GONE);
  };
}

/** Gives the call if Nest is calling this wrapper as a handler. Calls beneath it get nothing. */
export function takeInterceptedCall(wrapper: unknown): InterceptedCall | undefined {
  const current = context.getStore();
  if (!isInterceptedCall(current) || current.handler !== wrapper) return undefined;
  current.handler = undefined;
  return current;
}

/** Not by `instanceof`, since an app may load both the ESM and the CommonJS build. */
function isInterceptedCall(given: LockContext | undefined): given is InterceptedCall {
  return given?.kind === 'handler';
}
