import { CONTENDERS, FIELD, type ContenderName } from '../contenders/contenders.js';
import type { Figures } from '../harness/figures.js';
import { runRace, type Race, type Standing } from '../harness/race.js';
import { Site, type Topology } from '../harness/site.js';
import { medianOf, summarize } from '../harness/statistics.js';
import { describeSetting, figure, spread } from '../report/format.js';
import type { Bar, Section, Table } from '../report/section.js';
import { median, type Target } from './targets.js';
import type { Workload } from './workload.js';

export interface Comparison extends Race {
  readonly title: string;
  readonly topology?: Topology;
  readonly contenders?: readonly ContenderName[];
  readonly targets?: readonly Target[];
}

/** A workload in which several contenders race under the same load. */
export function comparison(definition: Comparison): Workload {
  const { name, title, topology = 'single', contenders = FIELD, targets = [] } = definition;
  return {
    name,
    title,
    contenders,
    async run(options): Promise<Section> {
      await using site = await Site.open(topology);
      const chosen = contenders.filter((one) => options.contenders?.includes(one) ?? true);
      const standings = await runRace(definition, chosen, site, options);
      const notes =
        topology === 'distant'
          ? [`A PING through the proxy took ${figure(await site.roundTrip())} ms.`]
          : [];
      return {
        table: toTable(standings),
        notes,
        verdicts: targets.flatMap((target) => target(standings) ?? []),
        bars: standings.map(toBar),
        redisCpu: median(standings, 'with-lock', 'redisCpu'),
      };
    },
  };
}

function toTable(standings: readonly Standing[]): Table {
  const columns: Record<string, keyof Figures> = {
    'p50 wait, ms': 'p50Wait',
    'p99 wait, ms': 'p99Wait',
    'Redis CPU a lock, µs': 'redisCpu',
    'commands a lock': 'commands',
  };
  const rows = standings.map((standing) => {
    const { label, rate } = toBar(standing);
    const row = [label, figure(rate.median), spread(rate)];
    if (standing.contender === 'no-lock') return row;
    const medians = Object.values(columns).map((field) =>
      medianOf(standing.rounds, (round) => round[field]),
    );
    return [...row, ...medians.map(figure), describeSetting(standing.setting)];
  });
  return [['lock', 'locks a second', 'spread', ...Object.keys(columns), 'setting'], ...rows];
}

function toBar({ contender, rounds }: Standing): Bar {
  const { label, role } = CONTENDERS[contender];
  return { label, role, rate: summarize(rounds.map(({ rate }) => rate)) };
}
