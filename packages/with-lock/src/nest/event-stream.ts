import { Observable, Subscriber, type Observer, type Operator, type Subscription } from 'rxjs';
import type { LockEvent } from '../lock/support/events.js';
import type { Reporter } from '../lock/support/reporter.js';

export function eventStream(reporter: Reporter): Observable<LockEvent> {
  const events = new Observable<LockEvent>((subscriber) =>
    reporter.observe((event) => subscriber.next(event)),
  );
  return new GuardedObservable(events, reporter.listenerFailed);
}

/**
 * An Observable that reports what a listener throws, as do all that are piped from it. rxjs would
 * rethrow the error from a timer, which ends the process and every lock in it.
 */
class GuardedObservable<T> extends Observable<T> {
  constructor(
    events: Observable<T>,
    private readonly report: (error: unknown) => void,
  ) {
    super((subscriber) => events.subscribe(subscriber));
  }

  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return new GuardedObservable(super.lift(operator), this.report);
  }

  override subscribe(
    listener?: Partial<Observer<T>> | ((value: T) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    if (listener instanceof Subscriber) return super.subscribe(listener);
    const observer: Partial<Observer<T>> =
      typeof listener === 'object' && listener !== null
        ? listener
        : {
            next: listener ?? undefined,
            error: error ?? undefined,
            complete: complete ?? undefined,
          };
    return super.subscribe({
      next: (value) => this.guard(() => observer.next?.(value)),
      error: (cause: unknown) =>
        this.guard(() => (observer.error ? observer.error(cause) : this.report(cause))),
      complete: () => this.guard(() => observer.complete?.()),
    });
  }

  private guard(notify: () => unknown): void {
    try {
      const result = notify();
      if (result !== undefined) Promise.resolve(result).catch(this.report);
    } catch (error) {
      this.report(error);
    }
  }
}
