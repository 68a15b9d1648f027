import { AsyncResource } from 'node:async_hooks';
import type { Subscriber } from 'rxjs';
import { finalize, fromEvent, isObservable, merge, Observable, of, takeUntil } from 'rxjs';
import type { HeldLock } from '../lock/held-lock.js';
import type { HandlerScope } from './handler-scope.js';

/** Runs work under all of a method's locks. The work gets them, outermost first. */
export type RunLocked = (
  work: (locks: readonly HeldLock[]) => unknown,
  cancelled: AbortSignal | undefined,
) => Promise<unknown>;

/** The work's result when its values have gone to a subscriber. */
const STREAMED = Symbol('streamed');

/** For a method that is declared to give an Observable: each subscription takes the lock. */
export function lockPerSubscription(
  runLocked: RunLocked,
  invoke: () => unknown,
  scope: HandlerScope | undefined,
): Observable<unknown> {
  return new Observable((subscriber) => {
    const unsubscribed = new AbortController();
    const cancel = (): void => unsubscribed.abort();
    if (scope?.cancelled?.aborted) cancel();
    scope?.cancelled?.addEventListener('abort', cancel);
    const next = emitterFor(subscriber);
    const call = runLocked(async (locks) => {
      const result = invoke();
      const source = isObservable(result) ? result : await result;
      return isObservable(source) ? relay(source, subscriber, next, locks) : source;
    }, unsubscribed.signal);
    endWith(call, subscriber);
    return cancel;
  });
}

/**
 * For a handler that may turn out to give an Observable. Nest subscribes to that, so the lock can
 * last until the stream ends, or until it is clear that Nest won't subscribe.
 */
export function lockHandler(
  runLocked: RunLocked,
  invoke: () => unknown,
  scope: HandlerScope,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const call: Promise<unknown> = runLocked(async (locks) => {
      const result = await invoke();
      if (!isObservable(result)) return result;
      const subscribed = new Promise<Parameters<typeof relay>>((onSubscribe) => {
        const stream = new Observable((subscriber) => {
          onSubscribe([result, subscriber, emitterFor(subscriber), locks]);
          endWith(call, subscriber);
        });
        resolve(stream);
      });
      const subscription = await Promise.race([subscribed, scope.finalized]);
      return subscription ? relay(...subscription) : STREAMED;
    }, scope.cancelled);
    call.then(resolve, reject);
  });
}

/** Passes values on until the stream ends, the subscriber leaves or a lock is lost. */
function relay(
  source: Observable<unknown>,
  subscriber: Subscriber<unknown>,
  next: (value: unknown) => void,
  locks: readonly HeldLock[],
): Promise<typeof STREAMED> {
  return new Promise((resolve, reject) => {
    if (subscriber.closed || locks.some(({ signal }) => signal.aborted)) return resolve(STREAMED);
    const lost = merge(...locks.map(({ signal }) => fromEvent(signal, 'abort')));
    const left = new Observable((observer) => subscriber.add(() => observer.next(undefined)));
    source
      .pipe(
        takeUntil(merge(lost, left)),
        finalize(() => resolve(STREAMED)),
      )
      .subscribe({ next, error: reject });
  });
}

/** What a subscriber does with a value is not part of the holder's work, so it runs outside. */
function emitterFor(subscriber: Subscriber<unknown>): (value: unknown) => void {
  return AsyncResource.bind((value: unknown) => subscriber.next(value));
}

/** The subscriber learns of the end after the release. */
function endWith(call: Promise<unknown>, subscriber: Subscriber<unknown>): void {
  call.then(
    (result) => {
      if (result === STREAMED) subscriber.complete();
      // An onBusy function may give an Observable.
      else (isObservable(result) ? result : of(result)).subscribe(subscriber);
    },
    (error: unknown) => subscriber.error(error),
  );
}
