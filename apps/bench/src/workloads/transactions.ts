import { openDirectory, startPostgres } from '@app/dev-servers';
import pg from 'pg';
import { rotate } from '../harness/rounds.js';
import { Site } from '../harness/site.js';
import { medianOf } from '../harness/statistics.js';
import { WorkerProcess } from '../harness/worker-process.js';
import type { Options } from '../options.js';
import { figure } from '../report/format.js';
import type { DepositsOrder } from '../worker/transactions.js';
import type { Outcome, Workload } from './workload.js';

const CALLERS = [1, 10];
const WALLETS = `CREATE TABLE wallets (id integer PRIMARY KEY, balance integer NOT NULL);
  INSERT INTO wallets SELECT generate_series(0, 9), 0`;
/** The difference is smaller than the machine's drift, so each round is cut into many short pairs. */
const PAIRS_A_ROUND = 20;

interface Pair {
  readonly callers: number;
  readonly without: number;
  readonly ratio: number;
}

export const transactions: Workload = {
  name: 'transactions',
  title: 'A transaction that takes no lock',

  async run(options): Promise<Outcome> {
    const rows = [];
    for (const fsync of ['on', 'off'] as const) {
      const measured = await measure(fsync, options);
      for (const callers of CALLERS) {
        const pairs = measured.filter((pair) => pair.callers === callers);
        const without = medianOf(pairs, (pair) => pair.without);
        const ratio = medianOf(pairs, (pair) => pair.ratio);
        rows.push([figure(callers), fsync, figure(without), `${figure(ratio)}×`]);
      }
    }
    return { table: [['callers', 'fsync', 'a second, without the module', 'with it'], ...rows] };
  },
};

async function measure(fsync: 'on' | 'off', { rounds, seconds }: Options): Promise<Pair[]> {
  await using site = await Site.open();
  const directory = await openDirectory();
  const postgres = await startPostgres(fsync === 'on' ? { dataDir: directory.path } : {});
  await using _stopped = {
    [Symbol.asyncDispose]: () => postgres.stop().then(() => directory.release()),
  };
  const client = new pg.Client(postgres.url);
  await client.connect();
  await client.query(WALLETS).finally(() => client.end());

  const measured: Pair[] = [];
  for (let round = 0; round < rounds; round++) {
    // Two processes with the same code differ by a few percent, so each round has new ones.
    await using bare = new WorkerProcess();
    await using ours = new WorkerProcess();
    await bare.run('openWallets', { databaseUrl: postgres.url });
    await ours.run('openWallets', { databaseUrl: postgres.url, redis: site.address.url });
    for (const app of [bare, ours])
      await app.run('deposits', { callers: 10, seconds: 4 * seconds });
    for (const callers of CALLERS)
      measured.push(...(await measurePairs(bare, ours, { callers, seconds: seconds / 10 })));
  }
  return measured;
}

async function measurePairs(
  bare: WorkerProcess,
  ours: WorkerProcess,
  order: DepositsOrder,
): Promise<Pair[]> {
  const pairs: Pair[] = [];
  while (pairs.length < PAIRS_A_ROUND) {
    const rates = new Map<WorkerProcess, number>();
    for (const app of rotate([bare, ours], pairs.length))
      rates.set(app, await app.run('deposits', order));
    const without = rates.get(bare)!;
    pairs.push({ callers: order.callers, without, ratio: rates.get(ours)! / without });
  }
  return pairs;
}
