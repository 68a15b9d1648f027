import type { Alarms } from '../support/alarms.js';
import { sleepUntil } from '../support/sleep.js';

const FIRST = 100;
const LONGEST = 30_000;

/** The pauses between the runs of some work. They grow while the runs are short. */
export class Backoff {
  private next = FIRST;

  constructor(private readonly alarms: Alarms) {}

  /** Pauses after a run that began at that time. It ends early if the signal aborts. */
  async pauseAfterRun(startedAt: number, signal: AbortSignal): Promise<void> {
    const now = performance.now();
    const pause = now - startedAt > LONGEST ? FIRST : this.next;
    this.next = Math.min(pause * 2, LONGEST);
    await sleepUntil(now + pause, this.alarms, signal);
  }
}
