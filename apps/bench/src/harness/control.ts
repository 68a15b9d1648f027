import { countOverlaps } from './exclusion.js';
import type { Site } from './site.js';
import { Team } from './team.js';

/**
 * Shows that the exclusion check can fail, and across processes: two processes of one caller each
 * work on one key with no lock. Gives the number of overlaps, and throws if there are none.
 */
export async function runControl(site: Site): Promise<number> {
  await using team = new Team('no-lock', 2, site.address);
  await team.connect();
  const { holds } = await team.run({ processes: 2, callers: 1, keys: 'one', work: '1 ms' }, 0.5);
  const overlaps = countOverlaps(holds);
  if (overlaps === 0) throw new Error('The exclusion check saw no overlap without a lock');
  return overlaps;
}
