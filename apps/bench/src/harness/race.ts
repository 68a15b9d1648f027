import type { Setting } from '../contenders/contender.js';
import type { ContenderName } from '../contenders/contenders.js';
import type { Options } from '../options.js';
import { processesFor, type Load } from '../worker/closed-loop.js';
import type { Figures } from './figures.js';
import type { Site } from './site.js';
import { Team } from './team.js';
import { applicable, findBestSetting } from './trials.js';

/** As multiples of `--seconds`. */
const TRIAL_LENGTH = 0.6;
/** V8 needs about 25,000 locks to optimise a call's path, and a lone caller takes two seconds for them. */
const WARM_UP_LENGTH = 6;

export interface Race {
  readonly name: string;
  /** What the trials tend to choose, for runs that skip them. */
  readonly usualSetting?: Setting;
  /** As a multiple of `--seconds`. */
  readonly roundLength?: number;
}

export interface Entrant {
  readonly contender: ContenderName;
  /** Tells entrants of one contender apart. */
  readonly variant?: string;
  readonly load: Load;
  readonly site: Site;
}

export interface Standing extends Pick<Entrant, 'contender' | 'variant'> {
  readonly setting: Setting;
  readonly rounds: Figures[];
}

/** Measures the entrants one at a time, round by round, so that noise falls on all alike. */
export async function runRace(
  race: Race,
  entrants: readonly Entrant[],
  options: Options,
): Promise<Standing[]> {
  const standings: Standing[] = [];
  for (const { contender, variant, load, site } of entrants) {
    const setting = options.trials
      ? await findBestSetting(contender, load, site, TRIAL_LENGTH * options.seconds)
      : applicable(race.usualSetting ?? {}, contender, load, site.address);
    standings.push({ contender, variant, setting, rounds: [] });
  }

  const runners = entrants.map(({ contender, variant, load, site }, index) => {
    const workload = variant ? `${race.name}.${variant.replaceAll(/\W+/g, '-')}` : race.name;
    const profiling = { directory: options.profileDirectory, workload };
    const team = new Team(contender, processesFor(load), site, profiling);
    return { standing: standings[index]!, load, team };
  });

  try {
    await Promise.all(
      runners.map(({ team, load, standing }) => team.connect(standing.setting, load.apps)),
    );
    for (const { team, load } of runners) {
      if (load.keys === 'distinct') await team.proveExclusion();
      if (load.sharing) await team.proveSharing(load);
      await team.measure(load, WARM_UP_LENGTH * options.seconds);
    }
    for (let round = 0; round < options.rounds; round++) {
      for (const { team, load, standing } of rotate(runners, round)) {
        standing.rounds.push(await team.measure(load, (race.roundLength ?? 1) * options.seconds));
      }
    }
    return standings;
  } finally {
    await Promise.all(runners.map(({ team }) => team[Symbol.asyncDispose]()));
  }
}

function rotate<Item>(items: readonly Item[], by: number): Item[] {
  return items.map((_, index) => items[(index + by) % items.length]!);
}
