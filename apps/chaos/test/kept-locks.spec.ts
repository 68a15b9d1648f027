import { describe, expect, it } from '@jest/globals';
import { holdersKeepTheirLocks, noLostUpdateInReach } from '../src/checks/kept-locks.js';
import type { Outage, Stall } from '../src/history/events.js';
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

  it("passes a loss behind another's open transaction, if there was another", async () => {
    const detail = 'a transaction of an earlier holder is still open';
    const blocked = loser.map((event) => (event.type === 'ended' ? { ...event, detail } : event));
    const other = call('other', { worker: 1, holds: [0, END] });
    expect(await findings(blocked, other)).toEqual([]);
    expect(await findings(blocked)).toHaveLength(1);
    expect(await findings(loser, other)).toHaveLength(1);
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
