import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { now } from '../src/clock.js';
import type { LockClient } from '../src/contenders/contender.js';
import { assertExcluded, countOverlaps } from '../src/harness/exclusion.js';
import { HoldLog, mergeHolds } from '../src/harness/hold-log.js';
import { runClosedLoop } from '../src/worker/closed-loop.js';
import { holdsOf } from './holds-of.js';

const hold = fc
  .record({ key: fc.nat(2), entered: fc.nat(60), length: fc.integer({ min: 1, max: 6 }) })
  .map(({ key, entered, length }) => ({ key, entered, left: entered + length }));

describe('the exclusion check', () => {
  it('accepts holds that follow each other, and other keys at the same time', () => {
    const holds = holdsOf(
      { key: 1, entered: 2, left: 3 },
      { key: 1, entered: 1, left: 2 },
      { key: 2, entered: 0, left: 9 },
    );
    expect(countOverlaps(holds)).toBe(0);
  });

  it('finds an overlap that neither process shows alone', () => {
    const first = holdsOf({ entered: 0, left: 10 });
    const second = holdsOf(
      { entered: 1, left: 2 },
      { entered: 3, left: 4 },
      { entered: 11, left: 12 },
    );

    expect([first, second].map((holds) => countOverlaps(holds))).toEqual([0, 0]);
    expect(() => assertExcluded('A lock', mergeHolds([first, second]))).toThrow(
      'A lock did not exclude: 2 of 4 holds overlapped another',
    );
  });

  it('agrees with comparing every pair', () => {
    const agrees = fc.property(fc.array(hold, { maxLength: 12 }), (holds) => {
      const somePairOverlaps = holds.some((a) =>
        holds.some((b) => a !== b && a.key === b.key && a.entered < b.left && b.entered < a.left),
      );
      expect(countOverlaps(holdsOf(...holds)) > 0).toBe(somePairOverlaps);
    });
    fc.assert(agrees, { seed: 5, numRuns: 500 });
  });

  it('finds the holder that is one too many for a semaphore', () => {
    const holds = holdsOf(...[0, 1, 2].map((entered) => ({ entered, left: 9 })));
    expect(countOverlaps(holds, 3)).toBe(0);
    expect(() => assertExcluded('A lock', holds, 2)).toThrow(
      '1 of 3 holds went past the limit of 2',
    );
  });

  it('agrees with counting the holders at each entry, for any limit', () => {
    const limits = fc.integer({ min: 1, max: 4 });
    const agrees = fc.property(
      fc.array(hold, { maxLength: 60, size: 'max' }),
      limits,
      (holds, limit) => {
        const isExceeded = holds.some(
          ({ key, entered }) =>
            holds.filter((b) => b.key === key && b.entered <= entered && entered < b.left).length >
            limit,
        );
        expect(countOverlaps(holdsOf(...holds), limit) > 0).toBe(isExceeded);
      },
    );
    fc.assert(agrees, { seed: 5, numRuns: 300 });
  });

  it('loses no hold when the log grows', () => {
    const keys = Array.from({ length: 5000 }, (_, key) => key);
    expect([...holdsOf(...keys.map((key) => ({ key }))).key]).toEqual(keys);
  });
});

describe.each(['empty', '1 ms'] as const)('two callers at %s work', (work) => {
  /** Runs each call, once both have come, by `schedule`. */
  async function overlapsWhen(schedule: (calls: (() => Promise<void>)[]) => Promise<unknown>) {
    const calls: (() => Promise<void>)[] = [];
    const withLock: LockClient['withLock'] = (_userId, work) =>
      new Promise((resolve) => {
        if (calls.push(() => work().then(resolve)) === 2) void schedule(calls);
      });
    const holds = await runClosedLoop({ withLock, close: async () => {} }, new HoldLog(), {
      load: { processes: 1, callers: 2, keys: 'one', work },
      processIndex: 0,
      leadIn: 0,
      startAt: now(),
      seconds: 0,
    });
    expect(holds.key).toHaveLength(2);
    return countOverlaps(holds);
  }

  it('are caught when they are let in together', async () => {
    expect(await overlapsWhen((calls) => Promise.all(calls.map((call) => call())))).toBe(1);
  });

  it('pass when one follows the other', async () => {
    expect(await overlapsWhen(([first, second]) => first!().then(second))).toBe(0);
  });
});
