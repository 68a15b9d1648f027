import type { History } from '../history/history.js';
import { type Hold, isShared } from '../history/holds.js';
import { allKeys, type Settings } from '../settings.js';
import { backedHoldsOf } from './deleted-locks.js';
import type { Finding } from './finding.js';

/** Each sole holder of a key has a safe integer above those of all who entered before it. */
export function fencesRise(history: History, settings: Settings): Finding[] {
  const findings: Finding[] = [];
  for (const key of allKeys(settings)) {
    let highest: Hold | undefined;
    const holds = backedHoldsOf(key, history, settings);
    for (const hold of holds.filter(({ call }) => !isShared(call))) {
      const { call, fence = NaN, from: at } = hold;
      const text = `${call.id} got ${fence} for ${key}, after ${highest?.fence ?? 'none'}`;
      if (Number.isSafeInteger(fence) && fence > (highest?.fence ?? -Infinity)) highest = hold;
      else findings.push({ at, text });
    }
  }
  return findings;
}
