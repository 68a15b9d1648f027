import { AsyncResource } from 'node:async_hooks';
import type { Subscriber } from 'rxjs';
import {
  finalize,
  from,
  fromEvent,
  ignoreElements,
  merge,
  Observable,
  ReplaySubject,
  startWith,
  switchMap,
  takeUntil,
  tap,
  timer,
} from 'rxjs';
import { LockLostError } from '../../common/errors.js';
import type { Holder } from '../../lock/holder/holder.js';
import { isStream } from './is-stream.js';

export interface Route {
  /** An `@Sse()` route's stream only waits for news. It is slow to find out, so only a stream asks. */
  readonly isSse: boolean;
}

/**
 * Carries the values of a locked Observable to one subscriber. A value that comes together with the
 * end of the stream is its result, and like any result it leaves after the release.
 */
export class StreamRelay {
  /** What a subscriber does with a value is not part of the holder's work, so it runs outside. */
  private readonly outside = new AsyncResource('LockSubscriber');
  private readonly emitted = new ReplaySubject<void>(1);
  /** At most one value, kept for a microtask to see whether the stream ends with it. */
  private readonly latest: unknown[] = [];
  /** Set once a stream has been passed: the value that ended it, or none. */
  private last: unknown[] | undefined;

  constructor(
    private readonly subscriber: Subscriber<unknown>,
    private readonly route: Route,
  ) {}

  /** Passes values on. Settles when the source has ended or has been unsubscribed from. */
  pass(source: Observable<unknown>, holders: readonly Holder[]): Promise<void> {
    this.last = [];
    return new Promise((resolve, reject) => {
      const stop = merge(firstLoss(holders), this.unwanted(holders));
      source.pipe(takeUntil(stop), finalize(resolve)).subscribe({
        next: (value) => {
          this.flush();
          this.latest.push(value);
          queueMicrotask(() => this.flush());
          this.emitted.next();
        },
        error: (error: unknown) => {
          this.flush();
          reject(error);
        },
        complete: () => (this.last = this.latest.splice(0)),
      });
    });
  }

  /** Tells the subscriber how the call ended, which is after the release. */
  endWith(call: Promise<unknown>): void {
    call.then(
      (result) => {
        // Without a stream the result may be that of `onBusy`, which can be an Observable too.
        const rest = this.last ?? (isStream(result) ? result : [result]);
        // Not `of`, which takes a value with a `schedule` method for a scheduler.
        from(rest).subscribe(this.subscriber);
      },
      (error: unknown) => {
        if (error instanceof LockLostError && this.last?.length) {
          const [value] = this.last;
          Object.assign(error, { result: value, outcome: { status: 'fulfilled', value } });
        }
        this.subscriber.error(error);
      },
    );
  }

  /**
   * Emits when the source may be dropped because the subscriber has left. Before its first value a
   * source is often a promise, which unsubscribing does not stop. So that value is awaited first.
   */
  private unwanted(holders: readonly Holder[]): Observable<unknown> {
    const left = new Observable((observer) => this.subscriber.add(() => observer.next(undefined)));
    if (this.route.isSse) return left;
    const patience = Math.min(...holders.map(({ ttl }) => ttl));
    return left.pipe(switchMap(() => merge(this.emitted, timer(patience))));
  }

  private flush(): void {
    if (this.latest.length === 0) return;
    const value = this.latest.pop();
    this.outside.runInAsyncScope(() => this.subscriber.next(value));
  }
}

/** Fails with the `LockLostError` of the first lock that is lost, unless that has `onLost`. */
function firstLoss(holders: readonly Holder[]): Observable<never> {
  const signals = holders.filter(({ site }) => !site.onLost).map(({ signal }) => signal);
  return merge(...signals.map((signal) => fromEvent(signal, 'abort'))).pipe(
    startWith(undefined),
    tap(() => signals.forEach((signal) => signal.throwIfAborted())),
    ignoreElements(),
  );
}
