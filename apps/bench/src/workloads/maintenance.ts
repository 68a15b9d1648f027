import { setTimeout as sleep } from 'node:timers/promises';
import { type RedisServer, waitFor } from '@app/dev-servers';
import { now } from '../clock.js';
import type { RedisAddress } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import { assertExcluded } from '../harness/exclusion.js';
import { mergeHolds } from '../harness/hold-log.js';
import { type Maintenance, MAINTENANCES } from '../harness/maintenances.js';
import { sum } from '../harness/statistics.js';
import { WorkerProcess } from '../harness/worker-process.js';
import { scaled } from '../options.js';
import { figure } from '../report/format.js';
import type { Section, Table } from '../report/section.js';
import type { TrafficResult } from '../worker/traffic.js';
import type { Workload } from './workload.js';

const PROCESSES = 2;
const CALLS_A_SECOND = 100;
/** Before and after the work. The time after outlasts a grace that ends early. */
const LEAD_IN = 1000;
const LEAD_OUT = 4000;
/** A call that is made this soon after the apps have arrived still meets the grace. */
const MEETS_THE_GRACE = 500;

interface Row extends TrafficResult {
  readonly name: string;
  readonly apps: number;
  readonly within: number;
  readonly resumedAfter: number;
}

export const maintenance: Workload = {
  name: 'maintenance',
  title: 'Redis restarts or fails over under load',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const measureAll = async (contender: ContenderName): Promise<Row[]> => {
      const rows = [];
      for (const appsEach of [2, Math.max(scaled(100, options), 2)]) {
        for (const [name, { within, open }] of Object.entries(MAINTENANCES)) {
          await using site = await open();
          const result = await measure(contender, site, appsEach);
          rows.push({ name, apps: PROCESSES * appsEach, within, ...result });
        }
      }
      return rows;
    };
    const rows = await measureAll('with-lock');
    const failed = sum(rows.map(({ failedCalls }) => failedCalls));
    const lost = sum(rows.map(({ lostLocks }) => lostLocks));
    return {
      table: tableOf(rows),
      releasedTable: options.released ? tableOf(await measureAll('released')) : undefined,
      notes: [],
      verdicts: [
        {
          target: 'no call fails, and no holder loses its lock',
          measured: `${figure(failed)} failed, ${figure(lost)} lost`,
          met: failed + lost === 0,
        },
        ...[...new Set(rows.map(({ within }) => within))].map((limit) => {
          const slowest = Math.max(
            ...rows.filter(({ within }) => within === limit).map((row) => row.resumedAfter),
          );
          return {
            target: `grants resume within ${figure(limit)} ms where that is promised`,
            measured: `${figure(slowest)} ms at most`,
            met: slowest <= limit,
          };
        }),
      ],
    };
  },
};

async function measure(contender: ContenderName, site: Maintenance, appsEach: number) {
  let reachedAt = 0;
  const result = await underTraffic(contender, site.address, appsEach, CALLS_A_SECOND, async () => {
    // A replica loses one client as it is promoted: its primary. A server that restarts loses all.
    let others = (await clientsOf(site.successor)) - 1;
    const work = site.carryOut(() => (others = 0));
    const haveArrived = async (): Promise<boolean> =>
      (await clientsOf(site.successor)) >= others + PROCESSES * appsEach;
    await Promise.all([
      work,
      waitFor(haveArrived, 'the apps to arrive').then(() => (reachedAt = now())),
    ]);
    await sleep(LEAD_OUT);
  });
  const heldUp = result.served.filter(([asked]) => asked <= reachedAt + MEETS_THE_GRACE);
  return { ...result, resumedAfter: Math.max(...heldUp.map(([, entered]) => entered)) - reachedAt };
}

async function underTraffic(
  contender: ContenderName,
  redis: RedisAddress,
  apps: number,
  callsASecond: number,
  action: () => Promise<void>,
): Promise<TrafficResult> {
  const workers = Array.from({ length: PROCESSES }, () => new WorkerProcess());
  try {
    await Promise.all(
      workers.map(async (worker, processIndex) => {
        await worker.run('connect', { contender, redis, setting: {}, apps });
        await worker.run('startTraffic', { processIndex, callsASecond: callsASecond / PROCESSES });
      }),
    );
    await sleep(LEAD_IN);
    await action();
    const results = await Promise.all(workers.map((worker) => worker.run('finishTraffic')));
    const holds = mergeHolds(results.map((result) => result.holds));
    const lostLocks = sum(results.map((result) => result.lostLocks));
    if (lostLocks === 0) assertExcluded(CONTENDERS[contender].label, holds);
    const served = results.flatMap((result) => result.served);
    return {
      holds,
      served,
      lostLocks,
      failedCalls: sum(results.map((result) => result.failedCalls)),
    };
  } finally {
    await Promise.all(workers.map((worker) => worker[Symbol.asyncDispose]()));
  }
}

async function clientsOf(server: RedisServer): Promise<number> {
  return Number(/connected_clients:(\d+)/.exec(String(await server.call('INFO', 'clients')))![1]);
}

function longestWait({ served }: TrafficResult): number {
  return served.reduce((longest, [asked, entered]) => Math.max(longest, entered - asked), 0);
}

function tableOf(rows: readonly Row[]): Table {
  return [
    [
      'work',
      'apps',
      'calls served',
      'failed',
      'locks lost',
      'grants resume after, ms',
      'longest wait, ms',
    ],
    ...rows.map((row) => [
      row.name,
      ...[
        row.apps,
        row.served.length,
        row.failedCalls,
        row.lostLocks,
        row.resumedAfter,
        longestWait(row),
      ].map(figure),
    ]),
  ];
}
