import { seconds } from '../clock.js';
import type { Fault } from '../history/events.js';
import type { History } from '../history/history.js';
import { holdsOf } from '../history/holds.js';
import { allKeys, LONG_TTL, type Settings, WORKER_COUNT } from '../settings.js';
import type { Finding } from './finding.js';

/** Time for a dead holder's longest lease, a grace and a long piece of work, and some more. */
export function recoveryLimit({ ttl }: Settings): number {
  return 20_000 + (LONG_TTL + 1) * ttl;
}

/** Soon after each fault is healed, every worker gets a lock, and every key is in use, anew. */
export function progressResumes(history: History, settings: Settings): Finding[] {
  const limit = recoveryLimit(settings);
  const end = history.faults.at(-1)?.until ?? 0;
  const others = allKeys(settings).filter((key) => !settings.keys.includes(key));
  const holds = others.map((key) => holdsOf(key, history));
  // The run waits only for the counters, so the other keys are judged where it went on long enough.
  const isAnyIdle = ({ until: from }: Fault): boolean =>
    from + limit < end &&
    holds.some((ofKey) => !ofKey.some((hold) => hold.until > from && hold.from < from + limit));
  return history.faults
    .filter((fault) => recoveryFrom(fault, history, settings) > limit || isAnyIdle(fault))
    .map(({ name, until }) => ({
      at: until,
      text: `a worker or a key was still not served ${seconds(limit)} after ${name}`,
    }));
}

/** How long until each worker and each counter had a write by a new holder, or Infinity. */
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
