import { types } from 'node:util';
import { Observable } from 'rxjs';
import type { Holder } from '../../lock/holder/holder.js';
import { Cancellation, type WaitSignal } from '../../lock/support/cancellation.js';
import type { InterceptedCall } from './intercepted-call.js';
import { isStream } from './is-stream.js';
import { StreamRelay, type Route } from './stream-relay.js';

/**
 * Calls a method under all of its locks. Inside each lock, `consume` gets what came from beneath
 * it (the method's result, or that of an inner `onBusy`) and the locks that are held there.
 */
export type RunLocked = (
  consume: (result: unknown, holders: readonly Holder[]) => unknown,
  cancelled: WaitSignal | undefined,
) => Promise<unknown>;

/** For a method that is declared to give an Observable: each subscription takes the lock. */
export function lockPerSubscription(
  runLocked: RunLocked,
  intercepted: InterceptedCall | undefined,
  route: Route,
): Observable<unknown> {
  return new Observable((subscriber) => {
    const unsubscribed = new Cancellation(intercepted?.cancelled);
    const relay = new StreamRelay(subscriber, route);
    const call = runLocked(async (pending, holders) => {
      const result = await pending;
      return isOwnStream(result, holders) ? relay.pass(result, holders) : result;
    }, unsubscribed);
    relay.endWith(call);
    return () => unsubscribed.abort('The subscriber has left.');
  });
}

/**
 * For a handler that may turn out to give an Observable. Nest subscribes to that, so the lock can
 * last until the stream ends, or until it is clear that Nest won't subscribe.
 */
export function lockHandler(
  runLocked: RunLocked,
  intercepted: InterceptedCall,
  route: Route,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const call: Promise<unknown> = runLocked(async (pending, holders) => {
      const result = await pending;
      if (!isOwnStream(result, holders)) return result;
      const subscribed = new Promise<StreamRelay>((onSubscribe) => {
        const stream = new Observable((subscriber) => {
          const relay = new StreamRelay(subscriber, route);
          relay.endWith(call);
          onSubscribe(relay);
        });
        resolve(stream);
      });
      const relay = await Promise.race([subscribed, intercepted.finalized()]);
      return relay?.pass(result, holders);
    }, intercepted.cancelled);
    call.then(resolve, reject);
  });
}

/** The calls that share a flight would get none of its values, so there the engine refuses a stream. */
function isOwnStream(result: unknown, holders: readonly Holder[]): result is Observable<unknown> {
  return isStream(result) && !holders.some(({ site }) => site.singleFlight);
}

/**
 * For a method that another decorator calls inside the locks. That decorator may answer early, as a
 * timeout does, so the keys are kept for as long as the method's own promise or stream runs.
 */
export function keepKeysFor(result: unknown, holders: readonly Holder[], route: Route): unknown {
  const keepWhile = (running: Promise<unknown>): void =>
    holders.forEach((holder) => holder.keepWhile(running));
  // Not any thenable: the `then` of a lazy query would run it a second time.
  if (types.isPromise(result)) keepWhile(result);
  if (!isStream(result)) return result;
  return new Observable((subscriber) => {
    const relay = new StreamRelay(subscriber, route);
    const passing = relay.pass(result, holders);
    keepWhile(passing);
    relay.endWith(passing);
  });
}
