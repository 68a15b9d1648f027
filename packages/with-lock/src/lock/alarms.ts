import type { AsyncResource } from 'node:async_hooks';

/** Something with one deadline at a time. Only `Alarms` writes its fields. */
export abstract class Alarm {
  ringsAt = Infinity;
  heapIndex = -1;

  abstract ring(now: number): void;
}

export class CallbackAlarm extends Alarm {
  constructor(readonly ring: () => void) {
    super();
  }
}

const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** All deadlines of an engine, in a binary heap behind one timer. */
export class Alarms {
  private readonly heap: Alarm[] = [];
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Infinity;

  /** @param scope Keeps the timer out of the async context of whichever call sets it. */
  constructor(private readonly scope: AsyncResource) {}

  set(alarm: Alarm, at: number): void {
    alarm.ringsAt = at;
    if (alarm.heapIndex === -1) alarm.heapIndex = this.heap.push(alarm) - 1;
    this.restore(alarm);
    if (at < this.timerAt) this.startTimer(at);
  }

  clear(alarm: Alarm): void {
    if (alarm.heapIndex === -1) return;
    const last = this.heap.pop() as Alarm;
    if (last !== alarm) {
      last.heapIndex = alarm.heapIndex;
      this.restore(last);
    }
    alarm.heapIndex = -1;
    if (this.heap.length === 0) this.stopTimer();
  }

  /** Replaces the timer with one for the earliest alarm. */
  restart(): void {
    if (this.heap[0]) this.startTimer(this.heap[0].ringsAt);
  }

  private readonly ringDue = (): void => {
    const now = performance.now();
    for (let next = this.heap[0]; next && next.ringsAt <= now; next = this.heap[0]) {
      this.clear(next);
      next.ring(now);
    }
    this.restart();
  };

  private startTimer(at: number): void {
    this.stopTimer();
    const delay = Math.min(Math.max(Math.ceil(at - performance.now()), 0), LONGEST_TIMEOUT);
    this.timerAt = at;
    this.timer = this.scope.runInAsyncScope(() => setTimeout(this.ringDue, delay));
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timerAt = Infinity;
  }

  /** Moves an alarm up or down from its `heapIndex` until the heap is in order. */
  private restore(alarm: Alarm): void {
    const { heap } = this;
    let index = alarm.heapIndex;
    while (index > 0) {
      const parent = heap[(index - 1) >> 1] as Alarm;
      if (parent.ringsAt <= alarm.ringsAt) break;
      index = this.move(parent, index);
    }
    for (let left = 2 * index + 1; left < heap.length; left = 2 * index + 1) {
      let child = heap[left] as Alarm;
      const sibling = heap[left + 1];
      if (sibling && sibling.ringsAt < child.ringsAt) child = sibling;
      if (child.ringsAt >= alarm.ringsAt) break;
      index = this.move(child, index);
    }
    this.move(alarm, index);
  }

  /** Returns the index that the alarm left. */
  private move(alarm: Alarm, to: number): number {
    const from = alarm.heapIndex;
    this.heap[to] = alarm;
    alarm.heapIndex = to;
    return from;
  }
}
