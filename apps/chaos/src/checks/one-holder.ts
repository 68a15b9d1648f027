import type { History } from '../history/history.js';
import { type Hold, holdsOf } from '../history/holds.js';
import type { Settings } from '../settings.js';
import type { Finding, Rescue } from './finding.js';
import { isUncovered } from './uncovered.js';

/** No two calls run on one key while both of their locks say that they are valid. */
export function oneHolder(history: History, settings: Settings): Finding[] {
  const findings: Finding[] = [];
  for (const key of settings.keys) {
    let running: Hold[] = [];
    for (const hold of holdsOf(key, history)) {
      running = running.filter(({ until }) => until > hold.from);
      findings.push(...running.map((earlier) => judge(earlier, hold, history, settings)));
      running.push(hold);
    }
  }
  return findings;
}

function judge(earlier: Hold, later: Hold, history: History, settings: Settings): Finding {
  const { key, from } = later;
  const overlap = { key, from, until: Math.min(earlier.until, later.until) };
  const length = (overlap.until - from).toFixed(1);
  const text = `${earlier.call.id} and ${later.call.id} both held ${key} for ${length} ms`;
  const rescue = isUncovered(key, overlap, history, settings) && rescueOf(earlier, later);
  if (!rescue) return { at: from, overlap, text };
  return { at: from, overlap, text: `${text} (${rescue})`, uncovered: rescue };
}

/** Without proof that the holder with the lower fence did no harm, it is a violation after all. */
function rescueOf(a: Hold, b: Hold): Rescue | undefined {
  if (a.fence === undefined || b.fence === undefined || a.fence === b.fence) return undefined;
  const [stale, fresh] = a.fence < b.fence ? [a.call, b.call] : [b.call, a.call];
  if (stale.write && !stale.write.fenced) return 'write refused';
  // It never wrote, or did so in time for the other to build on its value.
  const staleValue = stale.write?.fenced?.[a.key] ?? 0;
  return staleValue < (fresh.write?.fenced?.[a.key] ?? Infinity) ? 'no stale write' : undefined;
}
