type Listener = (this: WaitSignal) => void;

/** What can end a wait: an `AbortSignal`, or a `Cancellation`. */
export interface WaitSignal {
  readonly aborted: boolean;
  readonly reason: unknown;
  addEventListener(type: 'abort', listener: Listener): void;
  removeEventListener(type: 'abort', listener: Listener): void;
}

/** Each request to a route needs one, and an `AbortController` costs it several microseconds. */
export class Cancellation implements WaitSignal {
  aborted = false;
  reason: unknown = undefined;
  private listeners: readonly Listener[] = [];

  addEventListener(_type: 'abort', listener: Listener): void {
    this.listeners = [...this.listeners, listener];
  }

  removeEventListener(_type: 'abort', listener: Listener): void {
    this.listeners = this.listeners.filter((other) => other !== listener);
  }

  abort(reason: string): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    for (const listener of this.listeners) listener.call(this);
  }
}
