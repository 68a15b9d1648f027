import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '@app/dev-servers';
import { now } from '../clock.js';
import { DEPOSITS, type DepositName } from '../contenders/deposits.js';
import { ACCOUNTS, openFenceSite, type FenceSite } from '../harness/fence-site.js';
import { medianOf } from '../harness/statistics.js';
import { scaled, type Options } from '../options.js';
import { figure } from '../report/format.js';
import type { Section } from '../report/section.js';
import { seededRandom } from '../worker/key-pickers.js';
import type { Workload } from './workload.js';

type Rates = Record<DepositName, number>;

const NAMES = Object.keys(DEPOSITS) as DepositName[];
const OTHERS = NAMES.filter((name) => name !== 'fenced(pg)');
const TARGET = 0.9;

export const fence: Workload = {
  name: 'fence',
  title: 'A locked read and write in PostgreSQL',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const series = [];
    for (const isDurable of [false, true]) {
      await using site = await openFenceSite(isDurable);
      const race = new Race(site);
      for (const callers of [1, 32])
        series.push({ isDurable, callers, rounds: await race.run(callers, options) });
      await race.assertNoneLost();
    }
    const ratio = (rounds: Rates[], other: DepositName): number =>
      medianOf(rounds, (rates) => rates['fenced(pg)'] / rates[other]);
    return {
      table: [
        [
          'callers',
          'fsync',
          'fenced(pg), a second',
          ...OTHERS.map((name) => `to ${name}`.replace('to by', 'to a fence by')),
        ],
        ...series.map(({ isDurable, callers, rounds }) => [
          figure(callers),
          isDurable ? 'on' : 'off',
          figure(medianOf(rounds, (rates) => rates['fenced(pg)'])),
          ...OTHERS.map((other) => `${figure(ratio(rounds, other))}×`),
        ]),
      ],
      notes: [],
      verdicts: series.map(({ isDurable, callers, rounds }) => ({
        target: `rate of ${callers} with fsync ${isDurable ? 'on' : 'off'} at least ${TARGET}× that of the fence by hand`,
        measured: `${figure(ratio(rounds, 'by hand'))}×`,
        met: ratio(rounds, 'by hand') >= TARGET,
      })),
    };
  },
};

export const fenceTable: Workload = {
  name: 'fence-table',
  title: "The fence's table after a million keys",
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    await using site = await openFenceSite(false);
    const keys = scaled(1_000_000, options);
    let taken = 0;
    const caller = async (): Promise<void> => {
      while (taken < keys) await site.locks.withLock(`order:${taken++}`, () => undefined);
    };
    await site.locks.withLock('first', () => undefined);
    const startAt = now();
    const all = Promise.all(Array.from({ length: 256 }, caller)).then(() => 'ended');
    let mostRows = 0;
    while ((await Promise.race([all, sleep(250)])) !== 'ended')
      mostRows = Math.max(mostRows, (await sizeOf(site)).rows);
    const rate = keys / ((now() - startAt) / 1000);
    await sleep(3000);
    const { rows, megabytes } = await sizeOf(site);
    return {
      table: [
        ['keys', 'a second', 'most rows meanwhile', 'rows 3 s later', 'size with its index, MB'],
        [keys, rate, mostRows, rows, megabytes].map(figure),
      ],
      notes: [],
      verdicts: [
        { target: 'no row left', measured: figure(rows), met: rows === 0 },
        { target: 'under 32 MB', measured: `${figure(megabytes)} MB`, met: megabytes < 32 },
      ],
    };
  },
};

async function sizeOf({ plain }: FenceSite): Promise<{ rows: number; megabytes: number }> {
  const { rows } = await plain.query(
    `SELECT count(*)::int AS rows, pg_total_relation_size('with_lock_fences') / 1e6::float8 AS megabytes FROM with_lock_fences`,
  );
  return rows[0];
}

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

  /** The fence removes old rows once a second. Its own turns must bear that cost, and no other's. */
  private async turn(name: DepositName, callers: number, seconds: number): Promise<number> {
    if (name !== 'fenced(pg)') return this.rateOf(name, callers, seconds);
    await this.rateOf(name, callers, Math.min(seconds, 1));
    const rate = await this.rateOf(name, callers, seconds);
    await waitFor(async () => (await sizeOf(this.site)).rows === 0, "the fence's old rows to go");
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
