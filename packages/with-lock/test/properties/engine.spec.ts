import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import * as invariants from './invariants.js';
import type { Hold } from './records.js';
import type { Scenario } from './scenarios.js';
import {
  calmCalls,
  calmSharing,
  roughCalls,
  roughFlights,
  roughMixtures,
  soundMixtures,
} from './scenarios.js';
import { Simulation } from './simulation.js';

/** `npm run test:deep` sets these. */
const { PROPERTY_SEED, PROPERTY_RUNS } = process.env;
const seeds = PROPERTY_SEED ? [Number(PROPERTY_SEED)] : [1, 2, 3];
const numRuns = Number(PROPERTY_RUNS ?? 100);
const TIMEOUT = 600_000;

const ALWAYS = [
  invariants.settlesOnTime,
  invariants.holdersFit,
  invariants.fencesAreReserved,
  invariants.lossIsTold,
  invariants.scopesKeepKeys,
  invariants.lostTransactionsRollBack,
  invariants.ticketsWorkOnce,
  invariants.flightsAreTrue,
  invariants.flightsEndWithTheirLock,
  invariants.handlersAreOwn,
  invariants.operatorsSeeAllSpellings,
  invariants.outcomesAreTrue,
  invariants.oneRequestForEachKey,
  invariants.nothingIsLeft,
];

/** Gives the outcomes that it saw, as proof that the scenarios reach them. */
async function check(
  scenarios: fc.Arbitrary<Scenario>,
  ...more: ((run: Simulation, scenario: Scenario) => void)[]
): Promise<unknown[]> {
  const outcomes = new Set();
  const property = fc.asyncProperty(scenarios, async (scenario) => {
    const run = await Simulation.of(scenario);
    for (const invariant of [...ALWAYS, ...more]) invariant(run, scenario);
    for (const { outcome } of run.program.calls) outcomes.add(outcome);
  });
  for (const seed of seeds) await fc.assert(property, { unbiased: true, seed, numRuns });
  return [...outcomes];
}

const IN_ORDER = [invariants.fencesRise, invariants.servedInOrder];
const wakeUpsSuffice = (run: Simulation, { network }: Scenario) =>
  invariants.allAreServedBefore(network.recheckIn, run);
const EVERY_OUTCOME = expect.arrayContaining([
  'result',
  'thrown',
  'LOCK_BUSY',
  'LOCK_CANCELLED',
  'LOCK_LOST',
  'LOCK_UNAVAILABLE',
]);

describe('the engine, in any order of calls and replies', () => {
  it(
    'serves every patient call by wake-ups alone, with no deadlock, and keeps each minHold',
    async () => {
      const outcomes = await check(
        calmCalls,
        ...IN_ORDER,
        wakeUpsSuffice,
        invariants.minHoldIsKept,
      );
      expect(new Set(outcomes)).toEqual(new Set(['result', 'thrown', 'LOCK_CANCELLED']));
    },
    TIMEOUT,
  );

  it(
    'serves readers, writers and limits in order, by wake-ups alone, and never above a limit',
    async () => {
      let mostAtOnce = 0;
      const onA = (holds: Hold[]) => holds.filter(({ leases }) => leases.has('a'));
      await check(calmSharing, ...IN_ORDER, wakeUpsSuffice, invariants.fewLeases, ({ program }) => {
        const counts = onA(program.holds).map(({ beside }) => onA(beside).length + 1);
        mostAtOnce = Math.max(mostAtOnce, ...counts);
      });
      expect(mostAtOnce).toBeGreaterThan(2);
    },
    TIMEOUT,
  );

  it(
    'has one holder, rising fences, order, deadlines and no leftovers, under nesting and faults',
    async () => expect(await check(roughCalls, ...IN_ORDER)).toEqual(EVERY_OUTCOME),
    TIMEOUT,
  );

  it(
    "loses no lock for another holder's maxHold or a blocked event loop, whichever features meet",
    async () => expect(await check(soundMixtures, invariants.noFalseLoss)).toContain('LOCK_LOST'),
    TIMEOUT,
  );

  it(
    'shares a result only where it is right, and only for as long as its lock is held',
    async () => {
      let shared = 0;
      await check(roughFlights, ({ program }) => {
        shared += program.calls.filter(({ hold, result }) => result && !hold).length;
      });
      expect(shared).toBeGreaterThan(0);
    },
    TIMEOUT,
  );

  it(
    'keeps its promises when lists, scopes, sharing, tickets and spellings meet faults and a shutdown',
    async () => expect(await check(roughMixtures)).toEqual(EVERY_OUTCOME),
    TIMEOUT,
  );
});
