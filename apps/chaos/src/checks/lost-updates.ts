import type { Counters } from '../history/events.js';
import type { History, Write } from '../history/history.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';

export interface Update {
  readonly key: string;
  readonly value: number;
  readonly write: Write;
}

/** Every increment that PostgreSQL acknowledged is in the final value. */
export function noLostUpdate(history: History, settings: Settings): Finding[] {
  return lostUpdates('fenced', history, settings).map(({ key, value, write }) => ({
    at: write.at,
    text: `${write.call} raised ${key} to ${value}, and that was overwritten`,
  }));
}

export function updatesOf(copy: keyof Counters, key: string, { writes }: History): Update[] {
  return writes.flatMap((write) => {
    const value = write[copy]?.[key];
    return value === undefined ? [] : [{ key, value, write }];
  });
}

/**
 * A final value of n rests on one write each of 1 to n, and the others are lost. That needs no order
 * among the writes, which a frozen worker reports late and a killed one may not report at all.
 */
export function lostUpdates(copy: keyof Counters, history: History, { keys }: Settings): Update[] {
  return keys.flatMap((key) => {
    const updates = updatesOf(copy, key, history);
    const final = (copy === 'fenced' ? history.tally[key] : updates.at(-1)?.value) ?? 0;
    const latestOf = new Map(updates.map((update) => [update.value, update]));
    return updates.filter(
      (update) => update.value > final || latestOf.get(update.value) !== update,
    );
  });
}
