import type { History } from '../history/history.js';
import { type Hold, holdsOf } from '../history/holds.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';
import { uncoveredClash } from './uncovered.js';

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
  const uncovered = uncoveredClash([earlier, later], overlap, history, settings);
  return { at: from, overlap, text, uncovered };
}
