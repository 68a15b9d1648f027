import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { restart } from '../harness/maintenances.js';
import { sum } from '../harness/statistics.js';
import { Team } from '../harness/team.js';
import { underTraffic } from '../harness/traffic.js';
import { figure } from '../report/format.js';
import type { Outcome, Workload } from './workload.js';

const QUIET_PROCESSES = 4;
const APPS_EACH = 10;
const RESTARTS = 20;
const CALLS_A_SECOND = 20;
/** By then some apps are idle. */
const LEAD_IN = 50_000;
/** The least outlasts a whole grace, so that each restart is judged by itself. */
const BETWEEN_RESTARTS = { least: 12_000, spread: 10_000 };
const FREEZE = { chance: 0.25, lasts: 3000 };
/** A call that still waits this long after a restart has met a whole grace. */
const WHOLE_GRACE = 8000;

export const quietFleet: Workload = {
  name: 'quiet-fleet',
  title: 'Redis restarts among apps that are idle, new, leaving or frozen',

  async run(): Promise<Outcome> {
    await using site = await restart(true);
    await using busy = new Team('with-lock', 1, site.address);
    await using quiet = new Team('with-lock', QUIET_PROCESSES, site.address);
    await busy.connect();
    const restartedAt: number[] = [];
    const traffic = await underTraffic(busy, CALLS_A_SECOND, async () => {
      const order = { redis: site.address, apps: APPS_EACH };
      await Promise.all(quiet.workers.map((worker) => worker.run('startQuiet', order)));
      await sleep(LEAD_IN);
      for (let count = 0; count < RESTARTS; count++) {
        restartedAt.push(now());
        const frozen = Math.random() < FREEZE.chance && quiet.workers[count % QUIET_PROCESSES]!;
        await Promise.all([site.carryOut(() => undefined), frozen && frozen.freeze(FREEZE.lasts)]);
        await sleep(BETWEEN_RESTARTS.least + Math.random() * BETWEEN_RESTARTS.spread);
      }
    });
    const others = await Promise.all(quiet.workers.map((worker) => worker.run('finishQuiet')));

    const wholeGraces = restartedAt.filter((at) =>
      traffic.served.some(
        ([asked, entered]) =>
          asked > at && asked < at + WHOLE_GRACE / 2 && entered > at + WHOLE_GRACE,
      ),
    );
    const columns = {
      'quiet apps': QUIET_PROCESSES * APPS_EACH,
      restarts: RESTARTS,
      'whole graces': wholeGraces.length,
      calls: traffic.served.length + traffic.failedCalls + sum(others.map(({ calls }) => calls)),
      failed: sum([traffic, ...others].map(({ failedCalls }) => failedCalls)),
      'locks lost': traffic.lostLocks,
      'longest wait, ms': traffic.longestWait,
    };
    return { table: [Object.keys(columns), Object.values(columns).map(figure)] };
  },
};
