import type { AsyncResource } from 'node:async_hooks';
import { afterIo } from './task-loop.js';
import { TimeHeap, type Timed } from './time-heap.js';

/** The alarms of one millisecond. Under load each holds thousands, so the heap stays small. */
interface Bucket extends Timed {
  readonly alarms: Alarm[];
}

/** Something with one deadline at a time. Only `Alarms` writes its fields. */
export abstract class Alarm {
  ringsAt = Infinity;
  bucket: Bucket | undefined = undefined;
  /** Where it stands in its bucket. */
  index = 0;

  abstract ring(now: number): void;
}

export class CallbackAlarm extends Alarm {
  constructor(readonly ring: () => void) {
    super();
  }
}

const LONGEST_TIMEOUT = 2 ** 31 - 1;
/** A timer that is later than this has waited for a blocked event loop. */
const USUAL_LATENESS = 3;

/**
 * All deadlines of an engine, behind one timer. Nearly all are cleared within milliseconds, so they
 * start in an unsorted list. Only those that are still set when the timer fires get sorted.
 */
export class Alarms {
  private readonly fresh: Bucket = { time: Number.NaN, index: 0, alarms: [] };
  private readonly buckets = new Map<number, Bucket>();
  private readonly heap = new TimeHeap<Bucket>();
  private timer: NodeJS.Timeout | undefined;
  /** No later than any alarm. */
  private timerAt = Infinity;

  /**
   * @param context Keeps the timer out of the async context of whichever call sets it.
   * @param lingers Leaves the timer running when no alarm is set, so that the next call need not start one.
   */
  constructor(
    private readonly context: AsyncResource,
    private lingers: boolean,
  ) {}

  set(alarm: Alarm, at: number): void {
    alarm.ringsAt = at;
    if (at === Infinity) return this.clear(alarm);
    if (alarm.bucket !== this.fresh) {
      this.takeOut(alarm);
      putIn(this.fresh, alarm);
    }
    if (Math.ceil(at) < this.timerAt) this.startTimer(Math.ceil(at));
  }

  clear(alarm: Alarm): void {
    this.takeOut(alarm);
    if (!this.lingers && this.fresh.alarms.length === 0 && !this.heap.first) this.stopTimer();
  }

  /** Replaces the timer with one for the earliest alarm. */
  restart(): void {
    const first = this.earliest();
    if (first) this.startTimer(first.time);
    else this.stopTimer();
  }

  stopLingering(): void {
    this.lingers = false;
    this.restart();
  }

  private takeOut(alarm: Alarm): void {
    const { bucket } = alarm;
    const last = bucket?.alarms.pop();
    if (!bucket || !last) return;
    alarm.bucket = undefined;
    if (last !== alarm) bucket.alarms[(last.index = alarm.index)] = last;
    if (bucket.alarms.length > 0 || bucket === this.fresh) return;
    this.buckets.delete(bucket.time);
    this.heap.remove(bucket);
  }

  private earliest(): Bucket | undefined {
    for (const alarm of this.fresh.alarms.splice(0))
      putIn(this.bucketAt(Math.ceil(alarm.ringsAt)), alarm);
    return this.heap.first;
  }

  private bucketAt(time: number): Bucket {
    let bucket = this.buckets.get(time);
    if (!bucket) {
      this.buckets.set(time, (bucket = { time, index: 0, alarms: [] }));
      this.heap.add(bucket);
    }
    return bucket;
  }

  /** After a blocked event loop, the store's answers may be waiting to be read. They get their chance before any deadline. */
  private readonly fired = (): void => {
    if (performance.now() - this.timerAt > USUAL_LATENESS) afterIo(this.ringDue);
    else this.ringDue();
  };

  private readonly ringDue = (): void => {
    const now = performance.now();
    for (let due = this.earliest(); due && due.time <= now; due = this.earliest()) {
      for (const alarm of due.alarms.slice()) {
        if (alarm.bucket !== due) continue;
        this.takeOut(alarm);
        alarm.ring(now);
      }
    }
    this.restart();
  };

  private startTimer(at: number): void {
    this.stopTimer();
    const delay = Math.min(Math.max(Math.ceil(at - performance.now()), 0), LONGEST_TIMEOUT);
    this.timerAt = at;
    this.timer = this.context.runInAsyncScope(() => setTimeout(this.fired, delay));
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timerAt = Infinity;
  }
}

function putIn(bucket: Bucket, alarm: Alarm): void {
  alarm.bucket = bucket;
  alarm.index = bucket.alarms.push(alarm) - 1;
}
