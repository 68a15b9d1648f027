import { types } from 'node:util';
import { Observable } from 'rxjs';
import { ignore } from '../../common/ignore.js';
import type { Holder } from '../../lock/holder/holder.js';
import { Cancellation, type WaitSignal } from '../../lock/support/cancellation.js';
import type { InterceptedCall } from './intercepted-call.js';
import { isStream } from './is-stream.js';
import { StreamRelay, type Route } from './stream-relay.js';

/**
 * Gets an Observable that came from beneath some locks, from the method or from an inner `onBusy`.
 * The locks, outermost first, are held until the promise settles.
 */
export type OnStream = (
  source: Observable<unknown>,
  holders: readonly Holder[],
) => Promise<unknown>;

/** The calls that share a flight would get none of its values, so there the engine refuses a stream. */
export function passStream(
  result: unknown,
  holders: readonly Holder[],
  onStream: OnStream,
): Promise<unknown> | undefined {
  const isShared = holders.some(({ site }) => site.singleFlight);
  return isStream(result) && !isShared ? onStream(result, holders) : undefined;
}

/** For a method that is declared to give an Observable: each subscription takes the lock. */
export function lockPerSubscription(
  runLocked: (cancelled: WaitSignal, onStream: OnStream) => Promise<unknown>,
  intercepted: InterceptedCall | undefined,
  route: Route,
): Observable<unknown> {
  return new Observable((subscriber) => {
    const unsubscribed = new Cancellation(intercepted?.cancelled);
    const relay = new StreamRelay(subscriber, route);
    relay.endWith(runLocked(unsubscribed, (source, holders) => relay.pass(source, holders)));
    return () => unsubscribed.abort('The subscriber has left.');
  });
}

/**
 * For a handler that turns out to give an Observable. Nest gets one of ours at once, and subscribes to it.
 * So the lock can last until the stream ends, or until it is clear that Nest won't subscribe.
 */
export function relayToNest(intercepted: InterceptedCall, route: Route): OnStream {
  return async (source, holders) => {
    const subscribed = new Promise<StreamRelay>((onSubscribe) => {
      const stream = new Observable((subscriber) => {
        const relay = new StreamRelay(subscriber, route);
        relay.endWith(call);
        onSubscribe(relay);
      });
      const call = (holders[0] as Holder).answerEarly(stream);
      // If Nest never subscribes, nobody is left to hear how the call has ended.
      call.catch(ignore);
    });
    const relay = await Promise.race([subscribed, intercepted.finalized()]);
    return relay?.pass(source, holders);
  };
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
