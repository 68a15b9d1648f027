import { describe, expect, it } from '@jest/globals';
import { limitHolds, oneLeader, writerIsAlone } from '../src/checks/exclusion.js';
import { fencesRise } from '../src/checks/fences.js';
import { ticketWorksOnce } from '../src/checks/tickets.js';
import { CATALOG, LEADER, POOL, SEAT } from '../src/settings.js';
import { call, faultOf, findingsOf } from './histories.js';

type Holds = [from: number, until: number];

describe('the check for a limit of 3', () => {
  const findings = findingsOf(limitHolds);
  const takes = (id: string, weight: number, holds: Holds) => call(id, { ...POOL, weight, holds });

  it('passes a full key, and a call that takes permits as they are given up', async () => {
    expect(
      await findings(takes('a', 1, [0, 30]), takes('b', 2, [0, 10]), takes('c', 2, [10, 20])),
    ).toEqual([]);
  });

  it('finds a fourth permit, whether by number or by weight', async () => {
    const four = ['a', 'b', 'c', 'd'].flatMap((id) => takes(id, 1, [0, 10]));
    expect(await findings(four)).toEqual(['a, b, c, d took 4 of the 3 permits of pool']);
    expect(await findings(takes('a', 2, [0, 10]), takes('b', 2, [9, 20]))).toHaveLength(1);
  });
});

describe('the check for a writer that is alone', () => {
  const findings = findingsOf(writerIsAlone);
  const reader = (id: string, holds: Holds) => call(id, { key: CATALOG, mode: 'shared', holds });
  const writer = (id: string, holds: Holds, fence = 1) => call(id, { key: CATALOG, holds, fence });

  it('passes readers side by side, and a writer after them', async () => {
    expect(
      await findings(reader('a', [0, 10]), reader('b', [5, 20]), writer('c', [20, 30])),
    ).toEqual([]);
  });

  it.each([
    ['a writer that joins a reader', reader('a', [0, 10]), writer('b', [5, 20])],
    ['a reader that joins a writer', writer('a', [0, 10]), reader('b', [5, 20])],
    ['two writers', writer('a', [0, 10]), writer('b', [5, 20])],
  ])('finds %s', async (_, first, second) => {
    expect(await findings(first, second)).toEqual(['a and b both held catalog for 5.0 ms']);
  });

  it('asks a rising fence of writers, and none of readers', async () => {
    const fences = findingsOf(fencesRise, { sharing: true });
    const calls = [writer('a', [0, 1], 5), reader('b', [2, 3]), writer('c', [4, 5], 4)];
    expect(await fences(...calls)).toEqual(['c got 4 for catalog, after 5']);
  });
});

describe('the check for one leader', () => {
  const leads = (id: string, holds: Holds) => call(id, { key: LEADER, holds });

  it('passes a succession, and finds two that lead at once', async () => {
    const findings = findingsOf(oneLeader);
    expect(await findings(leads('a', [0, 10]), leads('b', [10, 20]))).toEqual([]);
    expect(await findings(leads('a', [0, 11]), leads('b', [10, 20]))).toHaveLength(1);
  });
});

describe('the check for a ticket that works once', () => {
  const findings = findingsOf(ticketWorksOnce);
  const uses = (id: string, ticket: string, at: number) =>
    call(id, { key: SEAT, ticket, calledAt: at - 1, holds: [at, at + 1] });
  const twice = [...uses('a', 'one', 1_050), ...uses('b', 'one', 3_000)];

  it('passes a second try that gets nothing, and another ticket', async () => {
    const refused = call('b', { key: SEAT, ticket: 'one', outcome: 'busy' });
    expect(await findings(uses('a', 'one', 10), refused, uses('c', 'two', 20))).toEqual([]);
  });

  it('passes a second use after a snapshot from before the first', async () => {
    expect(await findings(twice, faultOf('snapshot-restart', 1_000, 1_200))).toEqual([]);
  });

  it.each([
    ['with no fault', []],
    ['after a fault that brings no old data back', [faultOf('empty-restart', 1_000, 1_200)]],
    ['after a snapshot that has the first', [faultOf('snapshot-restart', 1_100, 1_300)]],
    ['where both came after the fault', [faultOf('snapshot-restart', 0, 1_000)]],
  ])('finds a second use %s', async (_, faults) => {
    expect(await findings(twice, faults)).toEqual(['a and b used the same ticket']);
  });
});
