import type { History } from '../history/history.js';
import { entriesOf, type Hold, isShared } from '../history/holds.js';
import { CATALOG, LEADER, POOL, SEAT, type Settings } from '../settings.js';
import { backedHoldsOf } from './deleted-locks.js';
import type { Finding } from './finding.js';

// Each of these judges only the time in which a call's lock said that it was valid, and had not
// just been deleted.

export function oneHolder(history: History, settings: Settings): Finding[] {
  return [...settings.keys, SEAT].flatMap((key) => overlapsOn(key, history, settings));
}

export function writerIsAlone(history: History, settings: Settings): Finding[] {
  return overlapsOn(CATALOG, history, settings);
}

export function oneLeader(history: History, settings: Settings): Finding[] {
  return overlapsOn(LEADER, history, settings);
}

export function limitHolds(history: History, settings: Settings): Finding[] {
  const { key, limit } = POOL;
  return entriesOf(backedHoldsOf(key, history, settings)).flatMap(({ hold, beside }) => {
    const holds = [...beside, hold];
    const taken = holds.reduce((sum, { call }) => sum + (call.weight ?? 1), 0);
    if (taken <= limit) return [];
    const calls = holds.map(({ call }) => call.id).join(', ');
    const text = `${calls} took ${taken} of the ${limit} permits of ${key}`;
    return [{ at: hold.from, overlap: overlapOf(holds), text }];
  });
}

/** Each pair of calls that held the key at once, unless both had asked to share it. */
function overlapsOn(key: string, history: History, settings: Settings): Finding[] {
  return entriesOf(backedHoldsOf(key, history, settings)).flatMap(({ hold, beside }) =>
    beside
      .filter((earlier) => !isShared(earlier.call) || !isShared(hold.call))
      .map((earlier) => {
        const overlap = overlapOf([earlier, hold]);
        const length = (overlap.until - overlap.from).toFixed(1);
        const text = `${earlier.call.id} and ${hold.call.id} both held ${key} for ${length} ms`;
        return { at: hold.from, overlap, text };
      }),
  );
}

/** `holds` are in the order in which they began. */
function overlapOf(holds: Hold[]): NonNullable<Finding['overlap']> {
  const { key, from } = holds.at(-1)!;
  return { key, from, until: Math.min(...holds.map(({ until }) => until)) };
}
