import { setTimeout as sleep } from 'node:timers/promises';
import { type RedisServer, startCluster, waitFor } from '@app/dev-servers';
import { now } from '../clock.js';
import type { RedisAddress } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import { assertExcluded } from '../harness/exclusion.js';
import { mergeHolds } from '../harness/hold-log.js';
import { type Maintenance, MAINTENANCES } from '../harness/maintenances.js';
import { Site } from '../harness/site.js';
import { sum } from '../harness/statistics.js';
import { Team } from '../harness/team.js';
import { WorkerProcess } from '../harness/worker-process.js';
import { type Options, scaled } from '../options.js';
import { figure, percent } from '../report/format.js';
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
const SLOTS_MOVED = 2000;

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

export const reshard: Workload = {
  name: 'reshard',
  title: 'A Cluster is resharded under load',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const cluster = await startCluster({ replicas: 0 });
    await using _ = { [Symbol.asyncDispose]: () => cluster.stop() };
    const [source, target] = cluster.servers as [RedisServer, RedisServer];
    const slots = scaled(SLOTS_MOVED, options);
    const address = { url: source.url, isCluster: true };
    const result = await underTraffic('with-lock', address, 2, 10 * CALLS_A_SECOND, () =>
      cluster.reshard(source, target, slots),
    );
    const failures = result.failedCalls + result.lostLocks;
    const longest = longestWait(result);
    return {
      table: [
        ['slots moved', 'calls served', 'failed', 'longest wait, ms'],
        [slots, result.served.length, failures, longest].map(figure),
      ],
      notes: [],
      verdicts: [
        {
          target: 'no call fails, or stalls for a second',
          measured: `${figure(failures)} failed, ${figure(longest)} ms at most`,
          met: failures === 0 && longest < 1000,
        },
      ],
    };
  },
};

export const roll: Workload = {
  name: 'roll',
  title: '1,000 apps are on the roll',
  contenders: ['with-lock'],

  async run(options: Options): Promise<Section> {
    await using site = await Site.open('single');
    await using team = new Team('with-lock', PROCESSES, site);
    const appsEach = scaled(500, options);
    await team.connect({}, appsEach);
    await Promise.all(team.workers.map((worker) => worker.run('lockOnce')));
    await sleep(8000 * options.seconds);
    const since = now();
    const [, usage] = await site.meter(() => sleep(20_000 * options.seconds));
    const load = usage.cpuMicroseconds / 1000 / (now() - since);
    return {
      table: [
        ['active apps', "Redis's CPU, of one core"],
        [figure(PROCESSES * appsEach), percent(load)],
      ],
      notes: [],
      verdicts: [{ target: '5% of a core at most', measured: percent(load), met: load <= 0.05 }],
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
