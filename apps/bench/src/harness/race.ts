import type { Setting } from '../contenders/contender.js';
import type { ContenderName } from '../contenders/contenders.js';
import type { Options } from '../options.js';
import type { Load } from '../worker/closed-loop.js';
import type { Figures } from './figures.js';
import type { Site } from './site.js';
import { Team } from './team.js';
import { applicable, findBestSetting } from './trials.js';

/** As shares of `--seconds`. */
const TRIAL_LENGTH = 0.4;
const WARM_UP_LENGTH = 1;

export interface Race {
  readonly name: string;
  readonly load: Load;
  /** What the trials tend to choose, for runs that skip them. */
  readonly usualSetting: Setting;
  /** As a multiple of `--seconds`. */
  readonly roundLength?: number;
}

export interface Standing {
  readonly contender: ContenderName;
  readonly setting: Setting;
  readonly rounds: Figures[];
}

/** Measures the contenders one at a time, round by round, so that noise falls on all alike. */
export async function runRace(
  race: Race,
  contenders: readonly ContenderName[],
  site: Site,
  options: Options,
): Promise<Standing[]> {
  const standings: Standing[] = [];
  for (const contender of contenders) {
    const setting = options.trials
      ? await findBestSetting(contender, race.load, site, TRIAL_LENGTH * options.seconds)
      : applicable(race.usualSetting, contender, race.load, site.address);
    standings.push({ contender, setting, rounds: [] });
  }

  const profiling = { directory: options.profileDirectory, workload: race.name };
  const entrants = standings.map((standing) => {
    // With no lock the work runs back to back, which is the most that a lock on one key allows.
    const isUnlocked = standing.contender === 'no-lock';
    const load = isUnlocked ? { ...race.load, processes: 1, callers: 1 } : race.load;
    return { standing, load, team: new Team(standing.contender, load.processes, site, profiling) };
  });

  try {
    await Promise.all(entrants.map(({ team, standing }) => team.connect(standing.setting)));
    for (const { team, load } of entrants) {
      if (load.keys === 'distinct') await team.proveExclusion();
      await team.measure(load, WARM_UP_LENGTH * options.seconds);
    }
    for (let round = 0; round < options.rounds; round++) {
      for (const { team, load, standing } of rotate(entrants, round)) {
        standing.rounds.push(await team.measure(load, (race.roundLength ?? 1) * options.seconds));
      }
    }
    return standings;
  } finally {
    await Promise.all(entrants.map(({ team }) => team[Symbol.asyncDispose]()));
  }
}

function rotate<Item>(items: readonly Item[], by: number): Item[] {
  return items.map((_, index) => items[(index + by) % items.length]!);
}
