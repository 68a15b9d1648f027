import { seconds } from '../clock.js';
import type { Fault } from '../history/events.js';
import type { History } from '../history/history.js';
import { type Settings, WORKER_COUNT } from '../settings.js';
import type { Finding } from './finding.js';

export const RECOVERY_LIMIT = 20_000;

/** Soon after each fault is healed, every worker gets a lock, and every key is written, anew. */
export function progressResumes(history: History, settings: Settings): Finding[] {
  return history.faults
    .filter((fault) => recoveryFrom(fault, history, settings) > RECOVERY_LIMIT)
    .map(({ name, until }) => ({
      at: until,
      text: `a worker or a key was still not served ${seconds(RECOVERY_LIMIT)} after ${name}`,
    }));
}

/** How long that took, or Infinity. Only calls that entered after the healing count. */
export function recoveryFrom(fault: Fault, { calls }: History, { keys }: Settings): number {
  const servedAt = new Map<number | string, number>();
  for (const { worker, keys: written, entered, write } of calls) {
    if (!entered || entered.at <= fault.until || !write?.fenced) continue;
    for (const one of [worker, ...written]) {
      if (write.at < (servedAt.get(one) ?? Infinity)) servedAt.set(one, write.at);
    }
  }
  if (servedAt.size < WORKER_COUNT + keys.length) return Infinity;
  return Math.max(...servedAt.values()) - fault.until;
}
