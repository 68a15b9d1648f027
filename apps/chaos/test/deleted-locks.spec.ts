import { describe, expect, it } from '@jest/globals';
import { limitHolds, oneHolder } from '../src/checks/exclusion.js';
import { fencesRise } from '../src/checks/fences.js';
import { holdersKeepTheirLocks, noLostUpdateInReach } from '../src/checks/kept-locks.js';
import { noLostUpdate } from '../src/checks/lost-updates.js';
import type { Deletion } from '../src/history/events.js';
import { POOL } from '../src/settings.js';
import { call, findingsOf, KEY } from './histories.js';

// A 2,000 ms lease is renewed every 667 ms, and the tolerance is 150 ms.
const deletion = (by: Deletion['by'], key = KEY): Deletion => ({
  type: 'deletion',
  by,
  keys: [key],
  from: 1_000,
  until: 1_010,
  lastFence: 5,
});
const loser = (validUntil: number, fence = 5) =>
  call('a', { holds: [0, validUntil], fence, toldAt: validUntil + 1, outcome: 'lost', wrote: 1 });
const next = call('b', { worker: 1, holds: [1_020, 1_030], fence: 9, wrote: 1 });

describe.each([
  ['one holder', oneHolder],
  ['kept locks', holdersKeepTheirLocks],
  ['updates with no fence', noLostUpdateInReach],
])('after a deletion, the check for %s', (_, check) => {
  const findings = findingsOf(check);
  const stall = { type: 'stall', process: 'w0', from: 1_100, until: 1_600 } as const;

  it.each([
    ['at its next renewal after a flush', [deletion('flush'), ...loser(1_820)]],
    ['at once of a forced release', [deletion('force'), ...loser(1_150)]],
    ['later by as much as it was stalled', [deletion('force'), stall, ...loser(1_650)]],
  ])('passes a holder that learns %s', async (_, events) => {
    expect(await findings(next, events)).toEqual([]);
  });

  it.each([
    ['learns of a flush too late', [deletion('flush'), ...loser(1_840)]],
    ['learns of a forced release too late', [deletion('force'), ...loser(1_170)]],
    ['had another key', [deletion('force', 'other'), ...loser(1_100)]],
    ['got its lease afterwards', [deletion('flush'), ...loser(1_100, 6)]],
  ])('finds a holder that %s', async (_, events) => {
    expect(await findings(next, events)).toHaveLength(1);
  });
});

describe('a deletion', () => {
  it('excuses no overlap and no loss that came before it', async () => {
    const early = call('b', { holds: [500, 510], fence: 4 });
    const flush = deletion('flush');
    expect(await findingsOf(oneHolder)(flush, loser(1_100), early)).toHaveLength(1);
    expect(await findingsOf(holdersKeepTheirLocks)(flush, loser(900))).toHaveLength(1);
  });

  it('frees the permits of those who had them, and of nobody who came later', async () => {
    const takes = (id: string, at: number) => call(id, { ...POOL, weight: 2, holds: [at, 1_500] });
    const before = [deletion('flush', POOL.key), ...takes('a', 0), ...takes('b', 1_200)];
    expect(await findingsOf(limitHolds)(before)).toEqual([]);
    expect(await findingsOf(limitHolds)(before, takes('c', 1_300))).toHaveLength(1);
  });

  it('lets no fence fall', async () => {
    const fallen = call('b', { holds: [2_000, 2_010], fence: 4 });
    expect(await findingsOf(fencesRise)(deletion('flush'), loser(1_100), fallen)).toHaveLength(1);
  });

  it('excuses no update that PostgreSQL loses', async () => {
    const tally = { type: 'tally', values: { [KEY]: 1 } } as const;
    const findings = findingsOf(noLostUpdate);
    expect(await findings(deletion('flush'), next, loser(1_100), tally)).toHaveLength(1);
  });
});
