import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { type Evidence, judge, SIGNS } from '../../src/redis/loss/verdict.js';

const NOW = 100_000;
const RUNS = { seed: 1, numRuns: 1000 };

const past = fc.constantFrom(0, 80_000, 91_000, 95_000, 99_500, NOW);
const name = fc.constantFrom('first', 'second');
const identity = fc.constantFrom('this', 'this', 'other');
const backupSince = fc.oneof(
  fc.constant('0'),
  past.map((time) => String(time * 1000)),
);
const flag = fc.boolean();
const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 3 });
const grace = fc.constantFrom(1000, 10_000, 30_000);
const ends = fc.constantFrom(0, NOW + 1000, NOW + 9000);

const list = fc.record({
  name,
  former: maybe(name),
  server: identity,
  since: past,
  began: past,
  seen: past,
  backupSince,
  hasNoGrace: flag,
  hasTestGrace: flag,
  showsEarlierUse: flag,
  awaitsFormerApps: flag,
  mayEvict: flag,
  isComplete: flag,
  endedEarly: flag,
  count: fc.nat(2),
});

const anyEvidence: fc.Arbitrary<Evidence> = fc.record({
  found: fc.record({
    is: fc.constant('mismatch'),
    now: fc.constant(NOW),
    list: maybe(list),
    entryEnds: maybe(ends.filter((end) => end > NOW)),
    backupSince,
  }),
  server: fc.record({
    identity: fc.constant('this'),
    since: past,
    overlap: fc.constantFrom(0, 1500),
    showsEveryEpoch: flag,
    wasPromoted: flag,
    mayEvict: flag,
    hasEvicted: flag,
  }),
  app: fc.record({
    lastHeartbeat: maybe(fc.record({ listName: name, seen: past, ends })),
    memory: maybe(
      fc.record({
        listName: name,
        version: fc.constant(1),
        count: fc.constant(1),
        longestGrace: grace,
      }),
    ),
    lostAfter: fc.oneof(fc.constant(-Infinity), past),
    backupSince,
    restartGrace: grace,
    hasSeenNoLoss: flag,
    hasUsedEarlierEpoch: flag,
    isTest: flag,
  }),
});

const forAll = (check: (evidence: Evidence) => void) =>
  fc.assert(fc.property(anyEvidence, check), RUNS);
const signsIn = (evidence: Evidence) =>
  Object.entries(SIGNS).flatMap(([sign, timeOf]) => (timeOf(evidence) === false ? [] : sign));
const isLoss = (evidence: Evidence) => judge(evidence)?.hasNoGrace === false;

describe('the verdict on a server', () => {
  it('begins a grace at any sign, and from no earlier than that sign says', () =>
    forAll((evidence) => {
      const newList = judge(evidence);
      expect(isLoss(evidence)).toBe(signsIn(evidence).length > 0);
      if (!isLoss(evidence)) return expect(newList?.hasNoGrace ?? true).toBe(true);
      expect(newList).toMatchObject({ hasNoGrace: false, server: 'this' });
      expect(newList!.since).toBeLessThanOrEqual(NOW);
      for (const timeOf of Object.values(SIGNS))
        expect(newList!.since).toBeGreaterThanOrEqual(timeOf(evidence) || 0);
    }));

  it('waits when unsure: with no member list of its own, only an app that saw it grant finds no loss', () =>
    forAll((evidence) => {
      fc.pre(evidence.found.list?.server !== 'this' && !evidence.app.hasSeenNoLoss);
      expect(judge(evidence)!.since).toBeGreaterThanOrEqual(evidence.server.since);
      expect(isLoss(evidence)).toBe(true);
    }));

  it('gives the shortest grace only in a test, on a server that shows no earlier use', () =>
    forAll((evidence) => {
      const { found, server, app } = evidence;
      if (!judge(evidence)?.hasTestGrace) return;
      expect([app.isTest, app.hasUsedEarlierEpoch, server.wasPromoted]).toEqual([
        true,
        false,
        false,
      ]);
      expect(found.list ?? { server: 'this', hasTestGrace: true }).toMatchObject({
        server: 'this',
        hasTestGrace: true,
      });
      expect(signsIn(evidence)).not.toContain('a heartbeat is undone');
      expect(signsIn(evidence)).not.toContain('a lease is missing');
    }));

  it.each<[string, (evidence: Evidence) => Evidence]>([
    ['a lease goes missing', (e) => ({ ...e, app: { ...e.app, lostAfter: NOW } })],
    ['the app has seen no grant', (e) => ({ ...e, app: { ...e.app, hasSeenNoLoss: false } })],
    ['INFO shows less', (e) => ({ ...e, server: { ...e.server, showsEveryEpoch: false } })],
    ['keys were evicted', (e) => ({ ...e, server: { ...e.server, hasEvicted: true } })],
  ])('is no milder if %s', (_, worsen) =>
    forAll((evidence) => {
      fc.pre(isLoss(evidence));
      const [before, after] = [evidence, worsen(evidence)].map(judge);
      expect(after).toMatchObject({ hasNoGrace: false });
      expect(after!.since).toBeGreaterThanOrEqual(before!.since);
      if (after!.hasTestGrace) expect(before!.hasTestGrace).toBe(true);
    }),
  );

  it('begins no second grace once the first is stored', () =>
    forAll((evidence) => {
      const { found, server, app } = evidence;
      const newList = judge(evidence);
      fc.pre(newList !== undefined);
      const stored = {
        name: 'new',
        began: NOW,
        seen: NOW,
        count: 1,
        backupSince: found.backupSince,
      };
      const next: Evidence = {
        server,
        found: {
          ...found,
          list: { ...newList!, ...stored, mayEvict: server.mayEvict },
          entryEnds: NOW + 1000,
        },
        app: { ...app, lastHeartbeat: { listName: 'new', seen: NOW, ends: NOW + 1000 } },
      };
      expect(judge(next)).toBeUndefined();
    }));

  it('has signs that each decide some case alone, and that the guarantees list', () => {
    const alone = fc
      .sample(anyEvidence, RUNS)
      .map(signsIn)
      .filter(({ length }) => length === 1);
    expect(new Set(alone.flat())).toEqual(new Set(Object.keys(SIGNS)));
    const page = readFileSync('docs/guarantees.md', 'utf8').toLowerCase();
    for (const sign of Object.keys(SIGNS)) expect(page).toContain(`| ${sign}`);
  });
});
