import { waitFor } from '@app/dev-servers';
import { now } from '../clock.js';
import { DEPOSITS, type DepositName } from '../contenders/deposits.js';
import { ACCOUNTS, openFenceSite, type Database, type FenceSite } from '../harness/fence-site.js';
import { rotate } from '../harness/rounds.js';
import { medianOf } from '../harness/statistics.js';
import type { Options } from '../options.js';
import { figure } from '../report/format.js';
import { seededRandom } from '../worker/key-pickers.js';
import type { Outcome, Workload } from './workload.js';

type Rates = Record<DepositName, number>;

const NAMES = Object.keys(DEPOSITS) as DepositName[];

const DATABASES: readonly { kind: Database; label: string; callers: number[] }[] = [
  { kind: 'local', label: 'local', callers: [1, 32] },
  { kind: 'distant', label: '1 ms away', callers: [1] },
  { kind: 'durable', label: 'local, with fsync', callers: [1, 32] },
];
const COLUMNS: Record<Exclude<DepositName, 'fenced(pg)'>, string> = {
  'no fence': 'to no fence',
  released: 'to the released fence',
  'by hand': 'to a fence by hand',
  'by hand, with no transaction': 'to one with no transaction',
};

export const fence: Workload = {
  name: 'fence',
  title: 'A locked read and write in PostgreSQL',

  async run(options): Promise<Outcome> {
    const others = Object.keys(COLUMNS) as DepositName[];
    const table = [['callers', 'PostgreSQL', 'fenced(pg), a second', ...Object.values(COLUMNS)]];
    for (const { kind, label, callers } of DATABASES) {
      await using site = await openFenceSite(kind);
      const race = new Race(site);
      for (const count of callers) {
        const rounds = await race.run(count, options);
        const rate = medianOf(rounds, (rates) => rates['fenced(pg)']);
        const ratios = others.map((other) =>
          medianOf(rounds, (rates) => rates['fenced(pg)'] / rates[other]),
        );
        table.push([figure(count), label, figure(rate), ...ratios.map((one) => `${figure(one)}×`)]);
      }
      await race.assertNoneLost();
    }
    return { table };
  },
};

/** Runs the forms of deposit one at a time, on random accounts. */
class Race {
  private readonly random = seededRandom(0);
  private deposits = 0;

  constructor(private readonly site: FenceSite) {}

  async run(callers: number, { rounds, seconds }: Options): Promise<Rates[]> {
    for (const name of NAMES) await this.measure(name, callers, seconds);
    const measured: Rates[] = [];
    while (measured.length < rounds) {
      const rates = {} as Rates;
      for (const name of rotate(NAMES, measured.length))
        rates[name] = await this.measure(name, callers, 2 * seconds);
      measured.push(rates);
    }
    return measured;
  }

  async assertNoneLost(): Promise<void> {
    const { rows } = await this.site.plain.query('SELECT sum(balance)::int FROM accounts');
    if (rows[0].sum !== this.deposits)
      throw new Error(`${this.deposits} deposits left ${rows[0].sum}`);
  }

  /** The released fence removes old rows once a second. Its own rounds must bear that cost, and no other's. */
  private async measure(name: DepositName, callers: number, seconds: number): Promise<number> {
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
