import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import { assertExcluded } from '../harness/exclusion.js';
import { mergeHolds } from '../harness/hold-log.js';
import { Site } from '../harness/site.js';
import { sum } from '../harness/statistics.js';
import { Team } from '../harness/team.js';
import { scaled, type Options } from '../options.js';
import { figure, percent } from '../report/format.js';
import type { Section, Table } from '../report/section.js';
import type { Workload } from './workload.js';

/** As multiples of `--seconds`. By default the longer window spans three renewals of each lease. */
const SETTLING = 3;
const APPS_WINDOW = 8;

const APPS_EACH = [5, 50, 500];

/** One process holds `keys`, and each of the apps in other processes waits for them all. */
interface Crowd {
  readonly processes: number;
  readonly appsEach: number;
  readonly keys: number;
  readonly window: number;
}

interface Cost {
  readonly apps: number;
  /** Redis's CPU time, as a share of one core. */
  readonly redisLoad: number;
  /** From the release until the last waiter has had its turn. */
  readonly millisecondsToServe: number;
  readonly failures: number;
}

export const waitingApps: Workload = {
  name: 'waiting-apps',
  title: '10, 100 and 1,000 apps wait for one key',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const measureAll = async (contender: ContenderName): Promise<Cost[]> => {
      const costs = [];
      for (const appsEach of APPS_EACH.map((count) => scaled(count, options))) {
        const crowd = { processes: 2, appsEach, keys: 1, window: APPS_WINDOW };
        const cost = await measure(contender, crowd, this.name, options);
        if (cost.failures > 0)
          throw new Error(`${cost.failures} calls of ${cost.apps} apps failed`);
        costs.push(cost);
      }
      return costs;
    };
    const costs = await measureAll('with-lock');
    const steps = costs.slice(1).map((cost, index) => ({
      apps: cost.apps / costs[index]!.apps,
      load: cost.redisLoad / costs[index]!.redisLoad,
    }));
    const most = costs.at(-1)!;
    return {
      table: appsTable(costs),
      releasedTable: options.released ? appsTable(await measureAll('released')) : undefined,
      notes: [],
      verdicts: [
        {
          target: "Redis's load grows no faster than the number of apps",
          measured: steps
            .map(({ apps, load }) => `${figure(load)}× for ${figure(apps)}×`)
            .join(', '),
          met: steps.every(({ apps, load }) => load <= apps),
        },
        {
          target: `under 10% of a core at ${figure(most.apps)}`,
          measured: percent(most.redisLoad),
          met: most.redisLoad < 0.1,
        },
      ],
    };
  },
};

async function measure(
  contender: ContenderName,
  { processes, appsEach, keys, window }: Crowd,
  workload: string,
  { seconds, profileDirectory }: Options,
): Promise<Cost> {
  await using site = await Site.open('single');
  await using holder = new Team(contender, 1, site);
  await using waiters = new Team(contender, processes, site, {
    directory: profileDirectory,
    workload,
  });
  await Promise.all([holder.connect(), waiters.connect({}, appsEach)]);
  await holder.workers[0]!.run('hold', { keys });
  await Promise.all(waiters.workers.map((worker) => worker.run('queue', { keys })));
  await sleep(SETTLING * seconds * 1000);

  const watchedSince = now();
  const [, usage] = await site.meter(() => sleep(window * seconds * 1000));
  const releasedAt = now();
  const results = await Promise.all(
    [...holder.workers, ...waiters.workers].map((worker) => worker.run('finish')),
  );
  const millisecondsToServe = now() - releasedAt;

  // A holder that was told of its loss counts as a failure. Any other overlap is an error.
  if (results[0]!.failures === 0) {
    assertExcluded(CONTENDERS[contender].label, mergeHolds(results.map(({ holds }) => holds)));
  }
  return {
    apps: processes * appsEach,
    redisLoad: usage.cpuMicroseconds / 1000 / (releasedAt - watchedSince),
    millisecondsToServe,
    failures: sum(results.map(({ failures }) => failures)),
  };
}

function appsTable(costs: readonly Cost[]): Table {
  return [
    ['apps that wait', "Redis's CPU, of one core", 'serving them all, ms'],
    ...costs.map(({ apps, redisLoad, millisecondsToServe }) => [
      figure(apps),
      percent(redisLoad),
      figure(millisecondsToServe),
    ]),
  ];
}
