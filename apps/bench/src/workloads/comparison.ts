import type { Setting } from '../contenders/contender.js';
import { CONTENDERS, FIELD, type ContenderName } from '../contenders/contenders.js';
import type { Figures } from '../harness/figures.js';
import { chooseEntries, orderOf } from '../harness/rounds.js';
import { Site, type Topology } from '../harness/site.js';
import { medianOf, summarize } from '../harness/statistics.js';
import { Team } from '../harness/team.js';
import { findBestSetting } from '../harness/trials.js';
import { profileOf, type Options } from '../options.js';
import { describeSetting, figure, spread } from '../report/format.js';
import { pairsOf } from '../report/released.js';
import type { Score } from '../report/results.js';
import type { Load } from '../worker/closed-loop.js';
import type { Outcome, Workload } from './workload.js';

/** As a multiple of `--seconds`. */
const TRIAL_LENGTH = 0.6;

/** V8 needs about 25,000 locks to optimise a call's path, and a lone caller takes two seconds for them. */
const WARM_UP_SECONDS = 3;

export interface Comparison {
  readonly name: string;
  readonly title: string;
  readonly load: Load;
  readonly topology?: Topology;
  readonly contenders?: readonly ContenderName[];
  /** As a multiple of `--seconds`. */
  readonly roundLength?: number;
}

interface Standing {
  readonly contender: ContenderName;
  readonly setting: Setting;
  readonly rounds: Figures[];
}

/** A workload in which several locks carry the same load, one at a time. */
export function comparison(definition: Comparison): Workload {
  const { name, title, contenders = FIELD } = definition;
  return {
    name,
    title,
    contenders,
    run: async (options) => toOutcome(await measure(definition, options)),
  };
}

async function measure(
  { name, load, topology, contenders = FIELD, roundLength = 1 }: Comparison,
  options: Options,
): Promise<Standing[]> {
  await using site = await Site.open(topology);
  const entries = contenders.map((contender) => ({ contender }));
  const standings: Standing[] = [];
  for (const { contender } of chooseEntries(entries, options)) {
    const setting = await findBestSetting(contender, load, site, TRIAL_LENGTH * options.seconds);
    standings.push({ contender, setting, rounds: [] });
  }

  const entrants = standings.map((standing) => ({
    ...standing,
    team: new Team(standing.contender, load.processes, site.address, profileOf(name, options)),
  }));
  try {
    await Promise.all(entrants.map(({ team, setting }) => team.connect(setting)));
    for (const { team } of entrants) {
      if (load.keys === 'distinct') await team.proveExclusion();
      if (load.hasLimit) await team.proveSharing(load);
      await team.measure(load, WARM_UP_SECONDS, site);
    }
    for (let round = 0; round < options.rounds; round++) {
      for (const { team, rounds } of orderOf(entrants, round)) {
        rounds.push(await team.measure(load, roundLength * options.seconds, site));
      }
    }
    return entrants;
  } finally {
    await Promise.all(entrants.map(({ team }) => team[Symbol.asyncDispose]()));
  }
}

function toOutcome(standings: readonly Standing[]): Outcome {
  const current = standings.filter(({ contender }) => contender !== 'released');
  const scores = current.map(({ contender, rounds }): Score => ({
    contender,
    rate: summarize(rounds.map(({ rate }) => rate)),
    p99Wait: medianOf(rounds, ({ p99Wait }) => p99Wait),
    redisCpu: medianOf(rounds, ({ redisCpu }) => redisCpu),
  }));
  return {
    table: [
      ['lock', 'locks a second', 'spread', 'p99 wait, ms', 'Redis CPU a lock, µs', 'setting'],
      ...scores.map(({ contender, rate, p99Wait, redisCpu }, index) => [
        CONTENDERS[contender].label,
        figure(rate.median),
        spread(rate),
        figure(p99Wait),
        figure(redisCpu),
        describeSetting(current[index]!.setting),
      ]),
    ],
    scores,
    pairs: pairsOf(standings),
  };
}
