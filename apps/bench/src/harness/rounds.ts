import type { ContenderName } from '../contenders/contenders.js';
import type { Options } from '../options.js';

interface Entry {
  readonly contender: ContenderName;
}

/** The entries that the options ask for. The released version is entered as ours is. */
export function chooseEntries<One extends Entry>(entries: readonly One[], options: Options): One[] {
  return entries
    .filter(({ contender }) => options.contenders?.includes(contender) ?? true)
    .flatMap((entry) => {
      const hasTwin = options.released && entry.contender === 'with-lock';
      return hasTwin ? [entry, { ...entry, contender: 'released' }] : [entry];
    });
}

export function rotate<Item>(items: readonly Item[], by: number): Item[] {
  return items.map((_, index) => items[(index + by) % items.length]!);
}

/**
 * The order rotates from round to round, so that noise falls on all alike. The released version
 * always runs next to ours, since the machine's speed drifts: after it in one round, and before it
 * in the next.
 */
export function orderOf<One extends Entry>(entries: readonly One[], round: number): One[] {
  const released = entries.find(({ contender }) => contender === 'released');
  const others = entries.filter((entry) => entry !== released);
  return rotate(others, round).flatMap((entry) => {
    if (!released || entry.contender !== 'with-lock') return [entry];
    return round % 2 === 0 ? [entry, released] : [released, entry];
  });
}
