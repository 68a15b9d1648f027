import { CONTENDERS, FIELD, type ContenderName } from '../contenders/contenders.js';
import type { Figures } from '../harness/figures.js';
import { runRace, type Race, type Standing } from '../harness/race.js';
import { Site, type Topology } from '../harness/site.js';
import { medianOf, summarize } from '../harness/statistics.js';
import type { Options } from '../options.js';
import { describeSetting, figure, spread } from '../report/format.js';
import type { Score, Section, Table } from '../report/section.js';
import type { Load } from '../worker/closed-loop.js';
import { againstTheRelease, type Target } from './targets.js';
import type { Workload } from './workload.js';

/** A contender, and what sets it apart from the others of its comparison. */
export interface Entry {
  readonly contender: ContenderName;
  readonly variant?: string;
  readonly load?: Load;
  readonly topology?: Topology;
}

export interface Comparison extends Race {
  readonly title: string;
  readonly load: Load;
  readonly topology?: Topology;
  readonly entries?: readonly (ContenderName | Entry)[];
  readonly targets?: readonly Target[];
}

const COLUMNS: Record<string, keyof Figures> = {
  'p50 wait, ms': 'p50Wait',
  'p99 wait, ms': 'p99Wait',
  "writer's p99 wait, ms": 'writerP99Wait',
  'Redis CPU a lock, µs': 'redisCpu',
  'commands a lock': 'commands',
};

/** A workload in which several contenders race, or one contender under several conditions. */
export function comparison(definition: Comparison): Workload {
  const { name, title, load, topology = 'single', targets = [] } = definition;
  const entries = (definition.entries ?? FIELD).map((entry) => ({
    load,
    topology,
    ...(typeof entry === 'string' ? { contender: entry } : entry),
  }));
  return {
    name,
    title,
    contenders: entries.map(({ contender }) => contender),
    async run(options): Promise<Section> {
      const chosen = choose(entries, options);
      const sites = new Map<Topology, Site>();
      try {
        for (const kind of new Set(chosen.map((entry) => entry.topology))) {
          sites.set(kind, await Site.open(kind));
        }
        const entrants = chosen.map((entry) => ({ ...entry, site: sites.get(entry.topology)! }));
        const standings = await runRace(definition, entrants, options);
        const current = standings.filter(({ contender }) => contender !== 'released');
        const released = standings.filter(({ contender }) => contender === 'released');
        const roundTrip = await sites.get('distant')?.roundTrip();
        return {
          table: toTable(current),
          releasedTable: released.length > 0 ? toTable(released) : undefined,
          notes: roundTrip ? [`A PING through the proxy took ${figure(roundTrip)} ms.`] : [],
          verdicts: [
            ...targets.flatMap((target) => target(standings) ?? []),
            ...againstTheRelease(standings),
          ],
          scores: current.map(toScore),
        };
      } finally {
        await Promise.all([...sites.values()].map((site) => site[Symbol.asyncDispose]()));
      }
    },
  };
}

/** The released version runs beside each entry of ours. */
function choose<One extends Entry & { load: Load }>(entries: One[], options: Options): One[] {
  return entries
    .filter(({ contender }) => options.contenders?.includes(contender) ?? true)
    .flatMap((entry) => {
      const hasTwin = options.released && entry.contender === 'with-lock';
      return hasTwin ? [entry, { ...entry, contender: 'released' }] : [entry];
    });
}

function toTable(standings: readonly Standing[]): Table {
  const columns = Object.entries(COLUMNS).filter(([, field]) =>
    standings.some(({ rounds }) => rounds[0]![field] !== undefined),
  );
  const hasSettings = standings.some(({ setting }) => Object.keys(setting).length > 0);
  const rows = standings.map((standing) => {
    const { label, rate } = toScore(standing);
    const row = [label, figure(rate.median), spread(rate)];
    if (standing.contender === 'no-lock') return row;
    const medians = columns.map(([, field]) =>
      standing.rounds[0]![field] === undefined
        ? ''
        : figure(medianOf(standing.rounds, (round) => round[field]!)),
    );
    return [...row, ...medians, ...(hasSettings ? [describeSetting(standing.setting)] : [])];
  });
  const titles = [...columns.map(([title]) => title), ...(hasSettings ? ['setting'] : [])];
  return [['lock', 'locks a second', 'spread', ...titles], ...rows];
}

function toScore({ contender, variant, rounds }: Standing): Score {
  return {
    contender,
    label: variant ?? CONTENDERS[contender].label,
    rate: summarize(rounds.map(({ rate }) => rate)),
    p99Wait: medianOf(rounds, ({ p99Wait }) => p99Wait),
    redisCpu: medianOf(rounds, ({ redisCpu }) => redisCpu),
  };
}
