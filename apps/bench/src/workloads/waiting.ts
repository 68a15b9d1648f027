import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { assertExcluded } from '../harness/exclusion.js';
import { mergeHolds } from '../harness/hold-log.js';
import { Site } from '../harness/site.js';
import { Team } from '../harness/team.js';
import { profileOf, type Options } from '../options.js';
import { figure, percent } from '../report/format.js';
import type { Outcome, Workload } from './workload.js';

/** As multiples of `--seconds`. */
const SETTLING = 3;
const WINDOW = 8;

const APPS = [10, 100, 1000];
const PROCESSES = 2;

export const waitingApps: Workload = {
  name: 'waiting-apps',
  title: '10, 100 and 1,000 apps wait for one key',

  async run(options): Promise<Outcome> {
    const table = [['apps that wait', "Redis's CPU, of one core", 'serving them all, ms']];
    for (const apps of APPS) table.push(await measure(apps, options));
    return { table };
  },
};

async function measure(apps: number, options: Options): Promise<string[]> {
  const profile = profileOf(waitingApps.name, options);
  await using site = await Site.open();
  await using holder = new Team('with-lock', 1, site.address);
  await using waiters = new Team('with-lock', PROCESSES, site.address, profile);
  await Promise.all([holder.connect(), waiters.connect({}, apps / PROCESSES)]);
  await holder.workers[0]!.run('hold');
  await Promise.all(waiters.workers.map((worker) => worker.run('queue')));
  await sleep(SETTLING * options.seconds * 1000);

  const watchedSince = now();
  const [, redisCpu] = await site.meter(() => sleep(WINDOW * options.seconds * 1000));
  const releasedAt = now();
  const holds = await Promise.all(
    [...holder.workers, ...waiters.workers].map((worker) => worker.run('finish')),
  );
  const timeToServe = now() - releasedAt;

  assertExcluded('nestjs-with-lock', mergeHolds(holds));
  const redisLoad = redisCpu / 1000 / (releasedAt - watchedSince);
  return [figure(apps), percent(redisLoad), figure(timeToServe)];
}
