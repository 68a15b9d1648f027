import { startPostgres } from '@app/dev-servers';
import pg from 'pg';
import { ChildApp } from '../harness/child-app.js';
import { Site } from '../harness/site.js';
import { summarize } from '../harness/statistics.js';
import { figure, spread } from '../report/format.js';
import type { Section } from '../report/section.js';
import type { Round } from '../worker/transactions.js';
import type { Workload } from './workload.js';

const CALLERS = [1, 10];
const WALLETS = `CREATE TABLE wallets (id integer PRIMARY KEY, balance integer NOT NULL);
  INSERT INTO wallets SELECT generate_series(0, 9), 0`;
/** The difference is smaller than the machine's drift, so each round is cut into many short pairs. */
const PAIRS_A_ROUND = 10;
const LOWEST_RATIO = 0.97;

export const transactions: Workload = {
  name: 'transactions',
  title: 'A transaction that takes no lock',
  contenders: ['with-lock'],

  async run({ rounds, seconds }): Promise<Section> {
    await using site = await Site.open('single');
    const postgres = await startPostgres();
    await using _stopped = { [Symbol.asyncDispose]: () => postgres.stop() };
    const client = new pg.Client(postgres.url);
    await client.connect();
    await client.query(WALLETS).finally(() => client.end());
    await using bare = await startApp([postgres.url]);
    await using ours = await startApp([postgres.url, site.address.url]);

    const rows = [];
    for (const callers of CALLERS) {
      for (const app of [bare, ours]) await app.ask({ callers, seconds: 2 * seconds });
      const round = { callers, seconds: seconds / PAIRS_A_ROUND };
      const pairs = [];
      for (let pair = 0; pair < rounds * PAIRS_A_ROUND; pair++) {
        const [first, second] = pair % 2 === 0 ? [bare, ours] : [ours, bare];
        const rates = new Map([[first, await first.ask(round)]]).set(
          second,
          await second.ask(round),
        );
        pairs.push({ without: rates.get(bare)!, ratio: rates.get(ours)! / rates.get(bare)! });
      }
      const without = summarize(pairs.map((one) => one.without)).median;
      rows.push({ callers, without, ratio: summarize(pairs.map((one) => one.ratio)) });
    }
    const lowest = Math.min(...rows.map(({ ratio }) => ratio.median));
    return {
      table: [
        ['callers', 'a second, without the module', 'rate with it, as a ratio', 'spread'],
        ...rows.map(({ callers, without, ratio }) => [
          ...[callers, without, ratio.median].map(figure),
          spread(ratio),
        ]),
      ],
      notes: [],
      verdicts: [
        {
          target: 'the module costs a transaction with no lock 3% at most',
          measured: `${figure(lowest)}× the rate`,
          met: lowest >= LOWEST_RATIO,
        },
      ],
    };
  },
};

function startApp(args: string[]): Promise<ChildApp<unknown, Round, number>> {
  return ChildApp.start('transactions', args);
}
