import { describe, expect, it } from '@jest/globals';
import { holdersKeepTheirLocks, noLostUpdateInReach } from '../src/checks/kept-locks.js';
import type { Exit, Outage, Stall } from '../src/history/events.js';
import { COORDINATOR } from '../src/history/stalls.js';
import { call, findingsOf, KEY } from './histories.js';

// A 10 s lease bridges 6,067 ms, or 4,567 ms at a failover.
const DEFAULTS = { ttl: 10_000 };
const END = 30_000;

const outage = (length: number, changes: Partial<Outage> = {}): Outage => ({
  type: 'outage',
  workers: [0],
  from: END - length,
  until: END,
  failover: false,
  ...changes,
});
const stall = (process: string, from: number, until: number): Stall => ({
  type: 'stall',
  process,
  from,
  until,
});

describe('the check that a holder in reach keeps its lock', () => {
  const findings = findingsOf(holdersKeepTheirLocks, DEFAULTS);
  const loser = call('a', { holds: [0, END], toldAt: END, outcome: 'lost' });

  it.each([
    ['an outage that a lease may not bridge', [outage(6_100)]],
    ['a failover that may leave too little to spare', [outage(4_600, { failover: true })]],
    ['a freeze', [stall('w0', 20_000, END)]],
    ['a stall of the proxies', [stall(COORDINATOR, 20_000, END)]],
    ['an outage and a stall that add up', [outage(3_100), stall('w0', 23_000, 26_000)]],
  ])('passes a loss after %s', async (_, events) => {
    expect(await findings(loser, events)).toEqual([]);
  });

  it.each([
    ['no outage', []],
    ['an outage that a lease bridges', [outage(6_000)]],
    ['a failover that leaves enough to spare', [outage(4_500, { failover: true })]],
    ['two outages at the same time', [outage(4_000), outage(4_000)]],
    ["another worker's outage", [outage(9_000, { workers: [1] })]],
    ["another process's stall", [stall('w1', 0, END)]],
    ['an outage of an earlier lease', [outage(0, { from: 0, until: 20_000 })]],
  ])('finds a loss after %s', async (_, events) => {
    expect(await findings(loser, events)).toEqual([`a lost ${KEY} with Redis in reach`]);
  });

  describe("behind an earlier holder's transaction", () => {
    type Changes = Parameters<typeof call>[1];
    const blocked = (changes?: Changes) =>
      call('a', {
        wait: 500,
        holds: [100, 600],
        toldAt: 600,
        outcome: 'lost',
        wrote: 1,
        refused: true,
        ...changes,
      });
    const earlier = (changes?: Changes) =>
      call('earlier', { worker: 1, holds: [0, END], inTransaction: true, ...changes });
    const killed: Exit = { type: 'exit', process: 'w1', at: 50, how: 'killed' };

    it('passes a loss at the end of the wait', async () => {
      expect(await findings(blocked(), earlier())).toEqual([]);
    });

    it.each([
      ['the wait was not over', [blocked({ wait: 501 }), earlier()]],
      ['the fence refused nothing', [blocked({ refused: false }), earlier()]],
      ['the other had no transaction', [blocked(), earlier({ inTransaction: false })]],
      ['the other had another key', [blocked(), earlier({ key: 'another' })]],
      ['the other came later', [blocked(), earlier({ holds: [200, END] })]],
      ['the transaction ended in time', [blocked(), earlier({ holds: [0, 599] })]],
      ['the other had been killed', [blocked(), earlier({ outcome: null }), killed]],
    ])('finds a loss if %s', async (_, events) => {
      expect(await findings(...events)).toHaveLength(1);
    });
  });

  it('finds a loss that only the release reported', async () => {
    expect(await findings(call('a', { holds: [0, 10], outcome: 'lost' }))).toHaveLength(1);
  });
});

describe('the check that holders in reach need no fence', () => {
  const findings = findingsOf(noLostUpdateInReach, DEFAULTS);
  const loser = call('loser', {
    holds: [0, END],
    toldAt: END,
    outcome: 'lost',
    wrote: 1,
    refused: true,
  });
  const rival = (at: number, wrote = 1) =>
    call('rival', { worker: 1, holds: [at, at + 20], wrote });

  it('finds a stale write that the fence refused, unless its holder was out of reach', async () => {
    const calls = [rival(END - 100), loser].flat();
    expect(await findings(calls)).toEqual([`loser wrote 1 over 1 in ${KEY}`]);
    expect(await findings(calls, outage(7_000))).toEqual([]);
  });

  it('passes a write that such a holder made stale, and no later one', async () => {
    expect(await findings(loser, rival(END - 10), outage(7_000))).toEqual([]);
    expect(await findings(loser, rival(END + 10), outage(7_000))).toHaveLength(1);
  });
});
