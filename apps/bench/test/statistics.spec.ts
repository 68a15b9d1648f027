import { describe, expect, it } from '@jest/globals';
import { toFigures } from '../src/harness/figures.js';
import { percentile, summarize } from '../src/harness/statistics.js';
import { keyPicker } from '../src/worker/key-pickers.js';
import { holdsOf } from './holds-of.js';

describe('summarize', () => {
  it('orders by value, not as text', () => {
    expect(summarize([100, 9, 20])).toEqual({ median: 20, lowest: 9, highest: 100 });
  });

  it('puts the median of an even count between the middle two', () => {
    expect(summarize([4, 1, 2, 100]).median).toBe(3);
  });

  it('refuses no values', () => {
    expect(() => summarize([])).toThrow('no values');
  });
});

it('a percentile is the value at the nearest rank', () => {
  const values = Float64Array.from({ length: 200 }, (_, index) => index + 1);
  expect([0, 50, 99, 100].map((rank) => percentile(values, rank))).toEqual([1, 100, 198, 200]);
});

it('a straggler counts in the waits and the costs of a round, but not in its rate', () => {
  const holds = holdsOf(
    { asked: 900, entered: 901, left: 902 }, // in the lead-in
    { asked: 1000, entered: 1002, left: 1003 },
    { asked: 1100, entered: 1103, left: 1104 },
    { asked: 1000, entered: 1600, left: 1601 }, // after the end
  );

  expect(toFigures({ holds, startAt: 1000, seconds: 0.5 }, 100)).toEqual({
    rate: 4,
    p99Wait: 600,
    redisCpu: 25,
  });
});

describe('keys', () => {
  const draw = (count: number, picker: () => number) => Array.from({ length: count }, picker);

  it('no two callers share a distinct key', () => {
    const callers = [0, 1, 2].map((caller) => new Set(draw(500, keyPicker('distinct', caller))));
    const all = callers.flatMap((keys) => [...keys]);
    expect(new Set(all).size).toBe(all.length);
  });

  it('the nth of 1,000 Zipf keys is drawn in proportion to 1 / n', () => {
    const keys = draw(50_000, keyPicker('zipf', 0));
    const harmonicSum = 7.485;
    for (const n of [1, 2, 10]) {
      const share = keys.filter((key) => key === n - 1).length / keys.length;
      expect(share).toBeCloseTo(1 / n / harmonicSum, 2);
    }
    expect(Math.max(...keys)).toBe(999);
  });
});
