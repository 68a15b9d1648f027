import { waitFor } from '@app/dev-servers';
import { now } from '../clock.js';
import { DEPOSITS, type DepositName } from '../contenders/deposits.js';
import { ACCOUNTS, openFenceSite, type Database, type FenceSite } from '../harness/fence-site.js';
import { medianOf } from '../harness/statistics.js';
import { type Options } from '../options.js';
import { figure } from '../report/format.js';
import type { Section } from '../report/section.js';
import { seededRandom } from '../worker/key-pickers.js';
import type { Workload } from './workload.js';

type Rates = Record<DepositName, number>;

const NAMES = Object.keys(DEPOSITS) as DepositName[];

const DATABASES: Record<Database, string> = {
  local: 'local',
  durable: 'local, with fsync',
  distant: '1 ms away',
};
const COLUMNS: Record<Exclude<DepositName, 'fenced(pg)'>, string> = {
  'no fence': 'to no fence',
  released: 'to the released fence',
  'by hand': 'to a fence by hand',
  'by hand, with no transaction': 'to one with no transaction',
};

interface Row {
  readonly database: Database;
  readonly callers: number;
  /** The share of another's rate that the fence must reach. */
  readonly target?: readonly [keyof typeof COLUMNS, number];
}

const ROWS: readonly Row[] = [
  { database: 'local', callers: 1, target: ['no fence', 0.72] },
  { database: 'local', callers: 32, target: ['released', 0.9] },
  { database: 'distant', callers: 1, target: ['no fence', 0.9] },
  { database: 'durable', callers: 1 },
  { database: 'durable', callers: 32 },
];

export const fence: Workload = {
  name: 'fence',
  title: 'A locked read and write in PostgreSQL',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const series = [];
    for (const database of new Set(ROWS.map((row) => row.database))) {
      await using site = await openFenceSite(database);
      const race = new Race(site);
      for (const row of ROWS.filter((one) => one.database === database))
        series.push({ ...row, rounds: await race.run(row.callers, options) });
      await race.assertNoneLost();
    }
    const ratio = (rounds: Rates[], other: DepositName): number =>
      medianOf(rounds, (rates) => rates['fenced(pg)'] / rates[other]);
    const others = Object.keys(COLUMNS) as DepositName[];
    return {
      table: [
        ['callers', 'PostgreSQL', 'fenced(pg), a second', ...Object.values(COLUMNS)],
        ...series.map(({ database, callers, rounds }) => [
          figure(callers),
          DATABASES[database],
          figure(medianOf(rounds, (rates) => rates['fenced(pg)'])),
          ...others.map((other) => `${figure(ratio(rounds, other))}×`),
        ]),
      ],
      notes: [],
      verdicts: series.flatMap(({ database, callers, rounds, target }) => {
        if (!target) return [];
        const [other, share] = target;
        return {
          target: `rate of ${callers}, ${DATABASES[database]}, at least ${share}× ${COLUMNS[other]}`,
          measured: `${figure(ratio(rounds, other))}×`,
          met: ratio(rounds, other) >= share,
        };
      }),
    };
  },
};

/** Has the forms of deposit take turns on random accounts. */
class Race {
  private readonly random = seededRandom(0);
  private deposits = 0;

  constructor(private readonly site: FenceSite) {}

  async run(callers: number, { rounds, seconds }: Options): Promise<Rates[]> {
    for (const name of NAMES) await this.turn(name, callers, seconds);
    const measured: Rates[] = [];
    while (measured.length < rounds) {
      const first = measured.length % NAMES.length;
      const rates = {} as Rates;
      for (const name of [...NAMES.slice(first), ...NAMES.slice(0, first)])
        rates[name] = await this.turn(name, callers, 2 * seconds);
      measured.push(rates);
    }
    return measured;
  }

  async assertNoneLost(): Promise<void> {
    const { rows } = await this.site.plain.query('SELECT sum(balance)::int FROM accounts');
    if (rows[0].sum !== this.deposits)
      throw new Error(`${this.deposits} deposits left ${rows[0].sum}`);
  }

  /** The released fence removes old rows once a second. Its own turns must bear that cost, and no other's. */
  private async turn(name: DepositName, callers: number, seconds: number): Promise<number> {
    if (name !== 'released') return this.rateOf(name, callers, seconds);
    await this.rateOf(name, callers, Math.min(seconds, 1));
    const rate = await this.rateOf(name, callers, seconds);
    const isEmpty = async (): Promise<boolean> =>
      (await this.site.plain.query('SELECT FROM prev LIMIT 1')).rowCount === 0;
    await waitFor(isEmpty, "the released fence's old rows to go");
    return rate;
  }

  private async rateOf(name: DepositName, callers: number, seconds: number): Promise<number> {
    const [startAt, before] = [now(), this.deposits];
    const caller = async (): Promise<void> => {
      while (now() - startAt < seconds * 1000) {
        await DEPOSITS[name](this.site, Math.floor(this.random() * ACCOUNTS));
        this.deposits++;
      }
    };
    await Promise.all(Array.from({ length: callers }, caller));
    return (this.deposits - before) / ((now() - startAt) / 1000);
  }
}
