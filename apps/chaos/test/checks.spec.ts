import { describe, expect, it } from '@jest/globals';
import { oneHolder } from '../src/checks/exclusion.js';
import { noFailureInCalm } from '../src/checks/calm.js';
import { fencesRise } from '../src/checks/fences.js';
import { nothingLeft } from '../src/checks/leftovers.js';
import { lostUpdates, noLostUpdate } from '../src/checks/lost-updates.js';
import { onTime } from '../src/checks/on-time.js';
import { trueOutcomes } from '../src/checks/outcomes.js';
import { progressResumes, recoveryFrom, recoveryLimit } from '../src/checks/progress.js';
import { CATALOG, LEADER, POOL, SEAT } from '../src/settings.js';
import { call, faultOf, findingsOf, historyOf, KEY, settings } from './histories.js';

describe('the check for one holder', () => {
  const findings = findingsOf(oneHolder);

  it('passes a holder that enters as the last one ends', async () => {
    expect(await findings(call('a', { holds: [0, 10] }), call('b', { holds: [10, 20] }))).toEqual(
      [],
    );
  });

  it('passes a holder that works on after it was last valid', async () => {
    const frozen = call('a', { holds: [0, 10], toldAt: 50, outcome: 'lost', endedAt: 60 });
    expect(await findings(frozen, call('b', { holds: [20, 30] }))).toEqual([]);
  });

  it('finds each call that ran beside a long holder, even one that was then killed', async () => {
    expect(
      await findings(
        call('b', { holds: [10, 20] }),
        call('a', { holds: [0, 100], outcome: null }),
        call('c', { holds: [95, 120] }),
      ),
    ).toEqual([`a and b both held ${KEY} for 10.0 ms`, `a and c both held ${KEY} for 5.0 ms`]);
  });
});

describe('the check for rising fences', () => {
  const findings = (...fences: (number | undefined)[]) =>
    findingsOf(fencesRise)(...fences.map((fence, i) => call(`c${i}`, { holds: [i, i], fence })));

  it('passes fences that rise', async () => {
    expect(await findings(1, 2, 9)).toEqual([]);
  });

  it.each([5, 4, 2 ** 53, 5.5, undefined])('finds a fence of %s after 5', async (fence) => {
    expect(await findings(5, fence, 6)).toEqual([expect.stringMatching(/^c1 got .* after 5$/)]);
  });
});

describe('the check for lost updates', () => {
  const writes = (...values: number[]) =>
    values.map((wrote, i) => call(`c${i}`, { holds: [i, i], wrote }));

  const tally = (value: number) => ({ type: 'tally', values: { [KEY]: value } }) as const;
  const findings = findingsOf(noLostUpdate);

  it('passes increments that build on each other, though one is reported late or never', async () => {
    expect(await findings(...writes(1, 3, 2, 5), tally(6))).toEqual([]);
  });

  it('finds every increment that a stale write undid', async () => {
    expect(await findings(...writes(1, 2, 3, 2, 3), tally(3))).toEqual([
      `c1 raised ${KEY} to 2, and that was overwritten`,
      `c2 raised ${KEY} to 3, and that was overwritten`,
    ]);
  });

  it('finds an increment that PostgreSQL lacks at the end', async () => {
    expect(await findings(...writes(1, 2, 3), tally(2))).toHaveLength(1);
  });

  it('counts the harm of a refused write only in the copy without the fence', async () => {
    const stale = call('stale', { wrote: 1, refused: true });
    const history = await historyOf(...writes(1, 2), stale, tally(2));
    expect(lostUpdates('fenced', history, settings)).toHaveLength(0);
    expect(lostUpdates('unfenced', history, settings)).toHaveLength(2);
  });
});

describe('the check for calls that end on time', () => {
  const findings = findingsOf(onTime);
  const busy = (endedAt: number) => call('a', { wait: 500, outcome: 'busy', endedAt });
  const stall = (process: string) =>
    ({ type: 'stall', process, from: 1_000, until: 2_000 }) as const;

  it('passes an error at wait + redisTimeout', async () => {
    expect(await findings(busy(1_500))).toEqual([]);
  });

  it('finds a late error, a late lock and a late result', async () => {
    expect(
      await findings(
        busy(2_000),
        call('b', { calledAt: 0, holds: [1_300, 1_300] }),
        call('c', { holds: [0, 5_000], endedAt: 6_200 }),
      ),
    ).toEqual([
      'a waited 500 ms too long for its lock or error',
      'b waited 300 ms too long for its lock or error',
      'c waited 200 ms too long for its result',
    ]);
  });

  it('excuses the length of a stall, and only in the process that stalled', async () => {
    expect(await findings(busy(2_500), stall('w0'))).toEqual([]);
    expect(await findings(busy(3_000), stall('w0'))).toHaveLength(1);
    expect(await findings(busy(2_500), stall('w1'))).toHaveLength(1);
  });

  it('finds a call that never ended, unless its process was killed before it was due', async () => {
    const open = call('a', { outcome: null });
    const killed = (at: number) => ({ type: 'exit', process: 'w0', how: 'killed', at }) as const;
    expect(await findings(open)).toEqual(['a never ended']);
    expect(await findings(open, killed(900))).toEqual([]);
    expect(await findings(open, killed(9_000))).toHaveLength(1);
  });
});

describe('the check for true outcomes', () => {
  const findings = findingsOf(trueOutcomes);
  const holds: [number, number] = [0, 10];

  it('passes a success, a refusal and a loss that is told', async () => {
    expect(
      await findings(
        call('a', { holds }),
        call('b', { outcome: 'busy' }),
        call('c', { holds, toldAt: 20, outcome: 'lost' }),
      ),
    ).toEqual([]);
  });

  it.each([
    ['succeeded after its lock was lost', call('a', { holds, toldAt: 20 })],
    ['succeeded though the fence refused it', call('a', { holds, wrote: 1, refused: true })],
    ['was valid again after its loss', call('a', { holds, toldAt: 5, outcome: 'lost' })],
    ['ended as unavailable, but its work ran', call('a', { holds, outcome: 'unavailable' })],
    ['ended as done, but its work did not run', call('a', {})],
    ['failed with', call('a', { outcome: 'unexpected' })],
  ])('finds a call that %s', async (text, events) => {
    expect(await findings(events)).toEqual([expect.stringContaining(text)]);
  });

  it('finds a process that crashed', async () => {
    expect(await findings({ type: 'exit', process: 'w0', how: 'crashed', at: 0 })).toHaveLength(1);
  });
});

describe('the check for progress', () => {
  const findings = findingsOf(progressResumes);
  const fault = faultOf('cut', -100, 100);
  const served = (worker: number, at: number, refused = false) =>
    call(`c${worker}`, { worker, holds: [at, at + 10], wrote: 1, refused });
  const fourServed = [0, 1, 2, 3].flatMap((worker) => served(worker, 200));

  it('measures from the healing until the last worker is served', async () => {
    const history = await historyOf(fault, fourServed, served(4, 590));
    expect(recoveryFrom(fault, history, settings)).toBe(500);
    expect(progressResumes(history, settings)).toEqual([]);
  });

  it.each([
    ['is never served', []],
    ['is served too late', served(4, 100 + recoveryLimit(settings))],
    ['only finishes what it began before the healing', served(4, 95)],
    ['has its write refused', served(4, 200, true)],
  ])('finds a worker that %s', async (_, last) => {
    expect(await findings(fault, fourServed, last)).toHaveLength(1);
  });

  it('finds a key that is never written again', async () => {
    const history = await historyOf(fault, fourServed, served(4, 200));
    expect(progressResumes(history, { ...settings, keys: [KEY, 'stuck'] })).toHaveLength(1);
  });

  it('finds that no process leads again, in a run that went on long enough to tell', async () => {
    const later = faultOf('cut', 60_000, 60_200);
    const counters = [0, 1, 2, 3, 4].flatMap((worker) => [
      ...served(worker, 200),
      ...call(`d${worker}`, { worker, holds: [61_000, 61_010], wrote: 1 }),
    ]);
    const inUse = (...keys: string[]) => keys.flatMap((key) => call(key, { key, holds: [0, 200] }));
    const run = [fault, later, ...counters, ...inUse(POOL.key, CATALOG, SEAT)];
    const shared = findingsOf(progressResumes, { sharing: true });
    expect(await shared(run)).toHaveLength(1);
    expect(await shared(run, inUse(LEADER))).toEqual([]);
  });
});

describe('the check for failures while nothing is wrong', () => {
  const findings = findingsOf(noFailureInCalm);
  const failedAt = (at: number) =>
    call('failed', { calledAt: at, endedAt: at + 10, outcome: 'unavailable' });
  const allServed = [0, 1, 2, 3, 4].flatMap((worker) =>
    call(`c${worker}`, { worker, holds: [3000, 3010], wrote: 1 }),
  );

  it.each([
    ['before any fault', 'cut', 500, 1],
    ['during a fault', 'cut', 1500, 0],
    ['before all have recovered from it', 'cut', 2500, 0],
    ['after that', 'cut', 3500, 1],
    ['during resharding', 'reshard', 1500, 1],
  ] as const)('judges a call that fails %s', async (_, name, at, count) => {
    expect(await findings(faultOf(name, 1000, 2000), allServed, failedAt(at))).toHaveLength(count);
  });
});

describe('the check for leftovers', () => {
  const findings = findingsOf(nothingLeft);
  const left = (redisKey: string, expiresIn: number | null) =>
    ({ type: 'leftover', redisKey, expiresIn, at: 0 }) as const;

  it('passes a helper key that soon expires, and the lease backup', async () => {
    expect(await findings(left('lock:\0state', 40_000), left('lock:\0ledger', null))).toEqual([]);
  });

  it.each([
    ['a lock key', left(`lock:${KEY}`, 1_500)],
    ['a helper that stays over a minute', left('lock:\0state', 70_000)],
    ['a helper that never expires', left('lock:\0state', null)],
    [
      'a process that hangs on',
      { type: 'exit', process: 'w0', how: 'would not exit', at: 0 } as const,
    ],
  ])('finds %s', async (_, event) => {
    expect(await findings(event)).toHaveLength(1);
  });
});
