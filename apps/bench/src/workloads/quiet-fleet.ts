import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { ContenderName } from '../contenders/contenders.js';
import { MAINTENANCES } from '../harness/maintenances.js';
import { sum } from '../harness/statistics.js';
import { WorkerProcess } from '../harness/worker-process.js';
import { type Options, scaled } from '../options.js';
import { figure } from '../report/format.js';
import type { Section, Table } from '../report/section.js';
import type { Workload } from './workload.js';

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
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    // They have a server each, and mostly sleep.
    const [ours, released] = await Promise.all([
      measure('with-lock', options),
      options.released ? measure('released', options) : undefined,
    ]);
    return {
      table: ours.table,
      releasedTable: released?.table,
      notes: [],
      verdicts: [
        {
          target: 'no call fails',
          measured: `${figure(ours.failed)} failed`,
          met: ours.failed === 0,
        },
      ],
    };
  },
};

async function measure(
  contender: ContenderName,
  options: Options,
): Promise<{ table: Table; failed: number }> {
  await using site = await MAINTENANCES['restart, with data']!.open();
  const order = { contender, redis: site.address, setting: {} };
  const [apps, restarts] = [scaled(APPS_EACH, options), scaled(RESTARTS, options)];
  const busy = new WorkerProcess();
  const quiet = Array.from({ length: QUIET_PROCESSES }, () => new WorkerProcess());
  try {
    await busy.run('connect', { ...order, apps: 1 });
    await busy.run('startTraffic', { processIndex: 0, callsASecond: CALLS_A_SECOND });
    await Promise.all(quiet.map((worker) => worker.run('startQuiet', { ...order, apps })));
    await sleep(LEAD_IN * options.scale);
    const restartedAt: number[] = [];
    for (let restart = 0; restart < restarts; restart++) {
      restartedAt.push(now());
      const frozen = Math.random() < FREEZE.chance && quiet[restart % quiet.length]!;
      await Promise.all([site.carryOut(() => undefined), frozen && frozen.freeze(FREEZE.lasts)]);
      await sleep(BETWEEN_RESTARTS.least + Math.random() * BETWEEN_RESTARTS.spread);
    }
    const traffic = await busy.run('finishTraffic');
    const others = await Promise.all(quiet.map((worker) => worker.run('finishQuiet')));
    const failed = sum([traffic, ...others].map(({ failedCalls }) => failedCalls));
    const calls = traffic.served.length + traffic.failedCalls + sum(others.map((one) => one.calls));
    const waits = traffic.served.map(([asked, entered]) => entered - asked);
    const wholeGraces = restartedAt.filter((at) =>
      traffic.served.some(
        ([asked, entered]) =>
          asked > at && asked < at + WHOLE_GRACE / 2 && entered > at + WHOLE_GRACE,
      ),
    ).length;
    const figures = [quiet.length * apps, restarts, wholeGraces, calls, failed, traffic.lostLocks];
    return {
      failed: failed + traffic.lostLocks,
      table: [
        [
          'quiet apps',
          'restarts',
          'whole graces',
          'calls',
          'failed',
          'locks lost',
          'longest wait, ms',
        ],
        [...figures, Math.max(...waits)].map(figure),
      ],
    };
  } finally {
    await Promise.all([busy, ...quiet].map((worker) => worker[Symbol.asyncDispose]()));
  }
}
