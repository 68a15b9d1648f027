/** Node's timers are good to about this many milliseconds. */
const TIMER_PRECISION = 1.5;
const LONGEST_NAP = 0.1;
const neverSignalled = new Int32Array(new SharedArrayBuffer(4));

/** Runs actions in the order given, each at least `delay` ms later, to a fraction of a ms. */
export class DelayLine {
  delay = 0;
  private readonly queue: { due: number; action: () => void }[] = [];
  private timer: NodeJS.Timeout | undefined;
  private immediate: NodeJS.Immediate | undefined;

  push(action: () => void): void {
    if (this.delay === 0 && this.queue.length === 0) return action();
    this.queue.push({ due: performance.now() + this.delay, action });
    if (this.queue.length === 1) this.schedule();
  }

  /** Ends the delay, and runs at once all that was held back. */
  flush(): void {
    this.delay = 0;
    clearTimeout(this.timer);
    clearImmediate(this.immediate);
    for (const { action } of this.queue.splice(0)) action();
  }

  private schedule(): void {
    const remaining = this.remaining();
    if (remaining > TIMER_PRECISION) this.timer = setTimeout(() => this.runDue(), remaining - 1);
    else this.immediate = setImmediate(() => this.napAndRunDue());
  }

  /** Short blocking naps are finer than a timer, and unlike spinning they leave the core free. */
  private napAndRunDue(): void {
    Atomics.wait(neverSignalled, 0, 0, Math.min(this.remaining(), LONGEST_NAP));
    this.runDue();
  }

  private runDue(): void {
    while (this.remaining() <= 0) this.queue.shift()!.action();
    if (this.queue.length > 0) this.schedule();
  }

  private remaining(): number {
    return (this.queue[0]?.due ?? Infinity) - performance.now();
  }
}
