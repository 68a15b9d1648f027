import { ignore } from '../../ignore.js';
import { CallbackAlarm, type Alarms } from '../support/alarms.js';

const FIRST = 100;
const LONGEST = 30_000;

/** The pauses between the runs of some work. They grow while the runs are short. */
export class Pauses {
  private next = FIRST;

  constructor(private readonly alarms: Alarms) {}

  /** Pauses after a run that began at that time. It ends early if the signal aborts. */
  async afterRun(startedAt: number, signal: AbortSignal): Promise<void> {
    const now = performance.now();
    const pause = now - startedAt > LONGEST ? FIRST : this.next;
    this.next = Math.min(pause * 2, LONGEST);
    if (signal.aborted) return;
    let wake = ignore;
    // An alarm, unlike `timers/promises`, follows a test's fake timers.
    const alarm = new CallbackAlarm(() => wake());
    signal.addEventListener('abort', alarm.ring);
    this.alarms.set(alarm, now + pause);
    await new Promise<void>((resolve) => (wake = resolve));
    signal.removeEventListener('abort', alarm.ring);
    this.alarms.clear(alarm);
  }
}
