import type { History } from '../history/history.js';
import { type Hold, holdsOf } from '../history/holds.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';
import { uncoveredClash } from './uncovered.js';

/** Each holder of a key has a safe integer above those of all who entered before it. */
export function fencesRise(history: History, settings: Settings): Finding[] {
  const findings: Finding[] = [];
  for (const key of settings.keys) {
    let highest: Hold | undefined;
    for (const hold of holdsOf(key, history)) {
      const { call, fence = NaN, from: at } = hold;
      const text = `${call.id} got ${fence} for ${key}, after ${highest?.fence ?? 'none'}`;
      if (!Number.isSafeInteger(fence)) findings.push({ at, text });
      else if (!highest || fence > highest.fence!) highest = hold;
      else {
        // Two primaries had both granted the key by the time that the higher fence entered.
        const clash = { from: highest.from, until: highest.from };
        findings.push({
          at,
          text,
          uncovered: uncoveredClash([highest, hold], clash, history, settings),
        });
      }
    }
  }
  return findings;
}
