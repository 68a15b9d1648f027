import type { Counters } from '../history/events.js';
import type { History, Write } from '../history/history.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';

export interface Update {
  readonly key: string;
  readonly value: number;
  readonly write: Write;
}

/** Every increment that the database acknowledged behind the fence is in the final value. */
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

/** A final value of n rests on one write each of n, n - 1, and so on down. The others are lost. */
export function lostUpdates(copy: keyof Counters, history: History, { keys }: Settings): Update[] {
  return keys.flatMap((key) => {
    const newestFirst = updatesOf(copy, key, history).reverse();
    const lost: Update[] = [];
    let needed = newestFirst[0]?.value ?? 0;
    for (const update of newestFirst) {
      if (update.value === needed) needed--;
      else lost.push(update);
    }
    return lost.reverse();
  });
}
