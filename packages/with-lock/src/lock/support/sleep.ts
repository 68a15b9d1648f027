import { ignore } from '../../common/ignore.js';
import { CallbackAlarm, type Alarms } from './alarms.js';

/** Ends early if the signal aborts. Unlike `timers/promises`, it follows a test's fake timers. */
export async function sleepUntil(
  time: number,
  alarms: Alarms,
  signal?: AbortSignal,
): Promise<void> {
  if (signal?.aborted) return;
  let wake = ignore;
  const alarm = new CallbackAlarm(() => wake());
  signal?.addEventListener('abort', alarm.ring);
  alarms.set(alarm, time);
  await new Promise<void>((resolve) => (wake = resolve));
  signal?.removeEventListener('abort', alarm.ring);
  alarms.clear(alarm);
}
