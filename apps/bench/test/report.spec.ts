import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import type { ContenderName } from '../src/contenders/contenders.js';
import { chooseEntries, orderOf } from '../src/harness/rounds.js';
import { settingsToTry } from '../src/harness/trials.js';
import { parseOptions } from '../src/options.js';
import { fillMarkers, pageBlocks } from '../src/report/page-blocks.js';
import { pairsOf, releasedTable } from '../src/report/released.js';
import { withResult } from '../src/report/results.js';
import { shardsFor } from '../src/report/sizing.js';

describe('the released version', () => {
  const standing = (contender: ContenderName, ...rates: number[]) => ({
    contender,
    rounds: rates.map((rate) => ({ rate })),
  });

  it('runs next to ours in every round, and first in every other', () => {
    const field = [standing('with-lock'), standing('murlock')];
    const entries = chooseEntries(field, parseOptions(['--released'], []));
    const order = (round: number) => orderOf(entries, round).map(({ contender }) => contender);
    expect(order(0)).toEqual(['with-lock', 'released', 'murlock']);
    expect(order(1)).toEqual(['murlock', 'released', 'with-lock']);
  });

  it("is compared by the median of the rounds' ratios, and not by the ratio of the medians", () => {
    const pairs = pairsOf([
      standing('with-lock', 105, 150, 315),
      standing('released', 100, 200, 300),
    ]);
    const table = releasedTable([
      ['distinct', pairs],
      ['zipf', pairs],
    ]);
    expect(table).toMatch(/distinct .* 1\.050× .* 1\.1× \| missed/);
    expect(table).toMatch(/zipf .* 1\.050× .* 1× \| met/);
  });

  it('gives no pairs when it did not run', () => {
    expect(pairsOf([standing('with-lock', 100)])).toEqual([]);
  });
});

it('a peer is tried with each setting that can matter to it', () => {
  const count = (name: ContenderName, keys: 'one' | 'distinct', isCluster = false) =>
    settingsToTry(name, { processes: 1, callers: 2, keys, work: 'empty' }, { url: '', isCluster })
      .length;

  expect(count('redis-semaphore', 'one')).toBe(6);
  expect(count('redis-semaphore', 'distinct', true)).toBe(2);
  expect(count('redlock', 'distinct', true)).toBe(1);
  expect(count('murlock', 'one')).toBe(3);
  expect(count('with-lock', 'one')).toBe(1);
});

it('sizing rounds up to shards that are at most half busy', () => {
  expect([20_000, 100_000, 100_001].map((rate) => shardsFor(rate, 5))).toEqual([1, 1, 2]);
});

describe('the page', () => {
  const page = 'Before\n<!-- bench:a -->\nold\n<!-- /bench:a -->\nAfter';

  it('has only what stands between its markers replaced', () => {
    expect(fillMarkers(page, { a: 'new $&' })).toBe(page.replace('old', () => '\nnew $&\n'));
  });

  it('is refused when a marker is missing', () => {
    expect(() => fillMarkers(page, { b: 'new' })).toThrow('<!-- bench:b -->');
  });

  it('has a place for every block, and each shows the stored results', () => {
    const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8');
    const text = read('../../../docs/performance.md');
    const blocks = pageBlocks(JSON.parse(read('../results.json')));
    const places = [...text.matchAll(/<!-- bench:(\S+) -->/g)].map(([, name]) => name);
    expect(new Set(places)).toEqual(new Set(Object.keys(blocks)));
    const unpadded = (page: string) => page.replaceAll(/([ -])\1+/g, '$1');
    expect(unpadded(fillMarkers(text, blocks))).toBe(unpadded(text));
  });
});

describe('a published result', () => {
  const result = (ours: number, node = '24.1.0') => ({
    machine: 'a machine',
    node,
    date: '2026-01-01',
    rounds: ours,
    seconds: 0.5,
    text: [`${ours} a second`],
    scores: Object.entries({ 'with-lock': ours, murlock: 100, 'set-nx': 900 }).map(
      ([contender, median]) => ({
        contender: contender as ContenderName,
        rate: { median, lowest: median, highest: median },
        p99Wait: 1,
        redisCpu: 1,
      }),
    ),
  });

  it('replaces only its own workload, on its own Node', () => {
    const earlier = { 20: { distinct: result(1) }, 24: { distinct: result(2), zipf: result(3) } };
    expect(withResult(earlier, '24', 'distinct', result(4))).toEqual({
      20: { distinct: result(1) },
      24: { distinct: result(4), zipf: result(3) },
    });
  });

  it('shares one sentence on the machine with the others, whatever their rounds', () => {
    const all = {
      20: { distinct: result(1, '20.1.0') },
      24: { distinct: result(2), zipf: result(3) },
    };
    expect(pageBlocks(all).machine).toBe('Measured with Node 24.1.0 and 20.1.0 on a machine.');
  });

  it('of an older Node stands in the headline, and nowhere else', () => {
    const earlier = { 20: { distinct: result(200), steady: result(1) } };
    const all = withResult(earlier, '24', 'distinct', result(300));
    expect(all[20]).toEqual({ distinct: result(200) });
    const { headline, rates, steady } = pageBlocks(all);
    expect(headline).toMatch(/distinct keys +\| +300 \| +3× \| +200 \| +2× \|/);
    expect(rates).toMatch(/distinct keys +\| +300 \|/);
    expect(steady).toBe('Not measured yet.');
  });
});

it.each([
  [['--workloads', 'one,nope'], 'There is no workload "nope". Choose from one'],
  [['--contenders', 'nope'], 'There is no contender "nope"'],
  [['--rounds', '1.5'], '--rounds must be a whole number'],
  [['--seconds', 'long'], '--seconds must be from'],
  [['--write-docs', '--contenders', 'murlock'], 'leave out --contenders'],
])('the options %j are refused', (args, message) => {
  expect(() => parseOptions(args, ['one'])).toThrow(message);
});
