import { TTL } from '../contenders/contender.js';
import { assertExcluded } from '../harness/exclusion.js';
import { Site } from '../harness/site.js';
import { medianOf, summarize } from '../harness/statistics.js';
import { Team } from '../harness/team.js';
import { figure, spread } from '../report/format.js';
import type { Section, Verdict } from '../report/section.js';
import type { PileUpOrder, PileUpResult } from '../worker/pile-up.js';
import type { Workload } from './workload.js';

const FEW = 10_000;
const MANY = 100_000;

/** The fewest keys on which the default `maxWaiters` lets so many calls wait. */
const WAITED_KEYS = 10;

/** Past the lease, so that every lock has either been renewed or been lost. */
const RENEWAL_SECONDS = (1.1 * TTL) / 1000;

type Kind = 'held lock' | 'waiter';

interface Pile {
  readonly kind: Kind;
  readonly size: number;
  readonly rounds: PileUpResult[];
}

export const growth: Workload = {
  name: 'growth',
  title: '10,000 and 100,000 locks held at once, and as many waiters',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    await using site = await Site.open('single');
    const profiling = { directory: options.profileDirectory, workload: this.name };
    await using team = new Team('with-lock', 1, site, profiling);
    await team.connect();

    const pileUp = async (order: PileUpOrder): Promise<PileUpResult> => {
      const result = await team.workers[0]!.run('pileUp', order);
      assertExcluded('nestjs-with-lock', result.holds);
      return result;
    };
    const kinds: Kind[] = ['held lock', 'waiter'];
    const piles = kinds.flatMap((kind) =>
      [FEW, MANY].map((size): Pile => ({ kind, size, rounds: [] })),
    );

    for (const kind of kinds) await pileUp(orderFor(kind, 2 * FEW));
    for (let round = 0; round < options.rounds; round++) {
      for (const { kind, size, rounds } of piles) {
        const result = await pileUp(orderFor(kind, size));
        if (result.failures > 0) throw new Error(`${result.failures} of ${size} ${kind}s failed`);
        rounds.push(result);
      }
    }
    const renewal = await pileUp({ ...orderFor('held lock', MANY), seconds: RENEWAL_SECONDS });

    return {
      table: [['at once', 'µs each', 'spread', 'heap each, bytes'], ...piles.map(toRow)],
      notes: [],
      verdicts: [
        ...kinds.flatMap((kind) => judge(piles.filter((pile) => pile.kind === kind))),
        {
          target: `no lease lost with ${figure(MANY)} held for ${figure(RENEWAL_SECONDS)} s`,
          measured: `${figure(renewal.failures)} lost`,
          met: renewal.failures === 0,
        },
      ],
    };
  },
};

function orderFor(kind: Kind, size: number): PileUpOrder {
  if (kind === 'held lock') return { calls: size, keys: size, seconds: 0 };
  return { calls: size + WAITED_KEYS, keys: WAITED_KEYS, seconds: 0 };
}

function toRow(pile: Pile): string[] {
  const time = summarize(pile.rounds.map(({ microsecondsEach }) => microsecondsEach));
  const label = `${figure(pile.size)} ${pile.kind}s`;
  return [label, figure(time.median), spread(time), figure(heapEach(pile))];
}

function judge([few, many]: Pile[]): Verdict[] {
  const timeEach = ({ rounds }: Pile): number => medianOf(rounds, (one) => one.microsecondsEach);
  const slowdown = timeEach(many!) / timeEach(few!);
  const heap = Math.max(heapEach(few!), heapEach(many!));
  return [
    {
      target: `time a ${few!.kind} at ${figure(MANY)} within 1.5× that at ${figure(FEW)}`,
      measured: `${figure(slowdown)}×`,
      met: slowdown <= 1.5,
    },
    {
      target: `under 2 KB of heap a ${few!.kind}`,
      measured: `${figure(heap)} bytes`,
      met: heap < 2000,
    },
  ];
}

function heapEach({ rounds }: Pile): number {
  return medianOf(rounds, ({ heapBytesEach }) => heapBytesEach);
}
