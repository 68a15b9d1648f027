import type { History } from '../history/history.js';
import { type Hold, holdsOf } from '../history/holds.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';

/** Each holder of a key has a safe integer above those of all who were valid before it entered. */
export function fencesRise(history: History, { keys }: Settings): Finding[] {
  return keys.flatMap((key) => fallsAmong(holdsOf(key, history)));
}

function fallsAmong(holds: Hold[]): Finding[] {
  const findings: Finding[] = [];
  let highest = 0;
  for (const { call, key, fence = NaN, from } of holds) {
    if (Number.isSafeInteger(fence) && fence > highest) highest = fence;
    else findings.push({ at: from, text: `${call.id} got ${fence} for ${key}, after ${highest}` });
  }
  return findings;
}
