import { openDirectory, startPostgres } from '@app/dev-servers';
import pg from 'pg';
import { ChildApp } from '../harness/child-app.js';
import { Site } from '../harness/site.js';
import { medianOf } from '../harness/statistics.js';
import type { Options } from '../options.js';
import { figure } from '../report/format.js';
import type { Section } from '../report/section.js';
import type { Round } from '../worker/transactions.js';
import type { Workload } from './workload.js';

const CALLERS = [1, 10];
const WALLETS = `CREATE TABLE wallets (id integer PRIMARY KEY, balance integer NOT NULL);
  INSERT INTO wallets SELECT generate_series(0, 9), 0`;
/** The difference is smaller than the machine's drift, so each round is cut into many short pairs. */
const PAIRS_A_ROUND = 20;
const LOWEST_RATIO = 0.97;

type App = ChildApp<unknown, Round, number>;

interface Pair {
  readonly callers: number;
  readonly without: number;
  readonly ratio: number;
}

export const transactions: Workload = {
  name: 'transactions',
  title: 'A transaction that takes no lock',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const rows = [];
    for (const fsync of ['on', 'off'] as const) {
      const measured = await measure(fsync, options);
      for (const callers of CALLERS) {
        const pairs = measured.filter((pair) => pair.callers === callers);
        const without = medianOf(pairs, (pair) => pair.without);
        rows.push({ callers, fsync, without, ratio: medianOf(pairs, (pair) => pair.ratio) });
      }
    }
    return {
      table: [
        ['callers', 'fsync', 'a second, without the module', 'with it'],
        ...rows.map(({ callers, fsync, without, ratio }) => [
          figure(callers),
          fsync,
          figure(without),
          `${figure(ratio)}×`,
        ]),
      ],
      notes: [],
      verdicts: rows.map(({ callers, fsync, ratio }) => ({
        target: `the module costs ${callers} with fsync ${fsync} 3% at most`,
        measured: `${figure(ratio)}× the rate`,
        met: ratio >= LOWEST_RATIO,
      })),
    };
  },
};

async function measure(fsync: 'on' | 'off', { rounds, seconds }: Options): Promise<Pair[]> {
  await using site = await Site.open('single');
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
    await using bare = await startApp([postgres.url]);
    await using ours = await startApp([postgres.url, site.address.url]);
    for (const app of [bare, ours]) await app.ask({ callers: 10, seconds: 4 * seconds });
    for (const callers of CALLERS)
      measured.push(...(await measurePairs(bare, ours, { callers, seconds: seconds / 10 })));
  }
  return measured;
}

async function measurePairs(bare: App, ours: App, round: Round): Promise<Pair[]> {
  const pairs: Pair[] = [];
  while (pairs.length < PAIRS_A_ROUND) {
    const rates = new Map<App, number>();
    for (const app of pairs.length % 2 === 0 ? [bare, ours] : [ours, bare])
      rates.set(app, await app.ask(round));
    const without = rates.get(bare)!;
    pairs.push({ callers: round.callers, without, ratio: rates.get(ours)! / without });
  }
  return pairs;
}

function startApp(args: string[]): Promise<App> {
  return ChildApp.start('transactions', args);
}
