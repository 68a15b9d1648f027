import { describe, expect, it } from '@jest/globals';
import { judge } from '../src/checks/verdict.js';
import type { RivalLease } from '../src/history/events.js';
import { report } from '../src/report/report.js';
import { call, historyOf, KEY, settings } from './histories.js';

describe('an overlap beside a replaced primary', () => {
  // The successor's grace ends at 2,000, and the rival lease at 3,000.
  const lease: RivalLease = { type: 'rival-lease', key: KEY, promotedAt: 0, at: 1_000 };
  const fresh = call('fresh', { holds: [2_200, 2_300], fence: 2, wrote: 1 });
  const stale = (refused = true, until = 2_900) =>
    call('stale', { holds: [0, until], fence: 1, wrote: 1, refused });

  it('is counted apart, and reported with what the fence did', async () => {
    const history = await historyOf(lease, fresh, stale());
    const verdict = judge(history, settings);
    expect(verdict.violations).toEqual([]);
    expect(report({ settings, history, verdict })).toContain(
      `stale and fresh both held ${KEY} for 100.0 ms (write refused)`,
    );
  });

  it('is counted apart when the stale holder wrote before the other read', async () => {
    const next = call('fresh', { holds: [2_200, 2_950], fence: 2, wrote: 2 });
    const { uncovered } = judge(await historyOf(lease, stale(false), next), settings);
    expect(uncovered).toMatchObject([{ uncovered: 'no stale write' }]);
  });

  it.each([
    ['no rival lease was seen', [fresh, stale()]],
    ['the rival lease was on another key', [{ ...lease, key: 'other' }, fresh, stale()]],
    ["it began within the successor's grace", [{ ...lease, promotedAt: 500 }, fresh, stale()]],
    ['it outlasted the rival lease', [{ ...lease, at: 250 }, fresh, stale()]],
    ['the fence let the stale write through', [lease, fresh, stale(false)]],
    ['there was no fence', [lease, call('a', { holds: [0, 2_900] }), fresh]],
  ])('is a violation if %s', async (_, events) => {
    const { uncovered, violations } = judge(await historyOf(...events), settings);
    expect(uncovered).toEqual([]);
    expect(violations.filter(({ overlap }) => overlap)).toHaveLength(1);
  });

  it('is a violation with confirmReplicas', async () => {
    const history = await historyOf(lease, fresh, stale());
    expect(judge(history, { ...settings, confirmReplicas: 1 }).violations).toHaveLength(1);
  });
});

describe('a fence that falls beside a replaced primary', () => {
  const lease: RivalLease = { type: 'rival-lease', key: KEY, promotedAt: 0, at: 2_100 };
  const high = call('high', { holds: [2_100, 2_110], fence: 2, wrote: 1 });
  const low = (refused: boolean) =>
    call('low', { holds: [2_200, 2_210], fence: 1, wrote: 2, refused });

  it('is counted apart only with a rival lease and a refused write', async () => {
    const counts = async (...events: Parameters<typeof historyOf>) => {
      const { violations, uncovered } = judge(await historyOf(...events), settings);
      return { violations: violations.length, uncovered: uncovered.length };
    };
    expect(await counts(lease, high, low(true))).toEqual({ violations: 0, uncovered: 1 });
    expect(await counts(high, low(true))).toEqual({ violations: 1, uncovered: 0 });
    expect(await counts(lease, high, low(false))).toEqual({ violations: 1, uncovered: 0 });
  });
});
