import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import type { ContenderName } from '../src/contenders/contenders.js';
import { settingsToTry } from '../src/harness/trials.js';
import { parseOptions } from '../src/options.js';
import { fillMarkers } from '../src/report/markdown.js';
import { shardsFor } from '../src/report/sizing.js';
import { rateAtLeast, redisCpuAtMost } from '../src/workloads/targets.js';
import { WORKLOADS } from '../src/workloads/workloads.js';

function standing(contender: ContenderName, rates: number[], redisCpu: number) {
  const others = { p50Wait: 0, p99Wait: 0, commands: 0, waitCommands: 0 };
  return { contender, setting: {}, rounds: rates.map((rate) => ({ rate, redisCpu, ...others })) };
}

describe('a target', () => {
  const standings = [
    standing('with-lock', [290, 9000, 280], 2),
    standing('redis-semaphore', [100, 100, 100], 8),
    standing('murlock', [50, 50, 50], 4),
    standing('set-nx', [200, 200, 200], 1),
  ];

  it('compares medians with the fastest peer, and never with the baseline', () => {
    expect(rateAtLeast(3)(standings)).toMatchObject({
      measured: '2.9× redis-semaphore',
      met: false,
    });
    expect(rateAtLeast(2.9)(standings)).toMatchObject({ met: true });
  });

  it('compares a cost with the cheapest peer, though another is faster', () => {
    expect(redisCpuAtMost(0.4)(standings)).toMatchObject({ measured: '0.5× murlock', met: false });
  });

  it('is neither met nor missed when no peer ran', () => {
    expect(rateAtLeast(3)(standings.slice(0, 1))).toBeUndefined();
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

  it('has a place for every workload', () => {
    const text = readFileSync(new URL('../../../docs/performance.md', import.meta.url), 'utf8');
    const places = [...text.matchAll(/<!-- bench:(\S+) -->/g)].map(([, name]) => name);
    const names = [...WORKLOADS.map(({ name }) => name), 'machine', 'targets', 'sizing'];
    expect(new Set(places)).toEqual(new Set(names));
  });
});

it.each([
  [['--workloads', 'one,nope'], 'There is no workload "nope". Choose from one'],
  [['--contenders', 'nope'], 'There is no contender "nope"'],
  [['--rounds', '1.5'], '--rounds must be a whole number'],
  [['--seconds', 'long'], '--seconds must be from'],
  [['--write-docs', '--workloads', 'one'], 'leave out --workloads'],
])('the options %j are refused', (args, message) => {
  expect(() => parseOptions(args, ['one'])).toThrow(message);
});
