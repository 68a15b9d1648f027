import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { LockLostError } from 'nestjs-with-lock';
import pg from 'pg';
import { sleep } from '../support/observe.js';
import { FenceStage, inTransaction, outside, read, ROUTES } from './support/fence-stage.js';

const SEED = 20_261;
const HOLDERS = 300;
const AT_ONCE = 5;
const KILLED = /terminat|not queryable|server conn crashed|ECONNRESET|EPIPE/;

/** What one holder can do. Each `pause` may take some time, and may let the next holder in. */
interface Holder {
  readonly pool: pg.Pool;
  lock<T>(work: () => Promise<T>): Promise<T>;
  scope<T>(work: () => Promise<T>): Promise<T>;
  /** Reads on one connection, and writes one more on another. */
  add(from: pg.Pool | pg.PoolClient, to?: pg.Pool | pg.PoolClient): Promise<void>;
  /** A transaction that commits, or that may also be rolled back or killed if it has no part in the deposit. */
  transaction(
    work: (client: pg.PoolClient) => Promise<unknown>,
    mayFail?: boolean,
  ): Promise<unknown>;
}

const touch = (client: pg.PoolClient) => read(client, 'z');

/** Each deposits 1. */
const FORMS: Record<string, (holder: Holder) => Promise<unknown>> = {
  'with no transaction': (t) => t.lock(() => t.add(t.pool)),
  'in a transaction inside the lock': (t) => t.lock(() => t.transaction((client) => t.add(client))),
  'in a transaction around the lock': (t) => t.transaction((client) => t.lock(() => t.add(client))),
  'in a scope': (t) =>
    t.scope(() => t.transaction((client) => t.lock(() => touch(client)).then(() => t.add(client)))),
  'reading outside the transaction that writes': (t) =>
    t.lock(() => t.transaction((client) => t.add(t.pool, client))),
  'beside a transaction': (t) =>
    t.transaction((first) => t.lock(() => touch(first).then(() => t.add(t.pool))), true),
  'in a transaction beside another': (t) =>
    t.transaction(
      (first) => t.lock(() => touch(first).then(() => t.transaction((second) => t.add(second)))),
      true,
    ),
  'in a transaction that outlasts the one that it is beside': (t) =>
    t.transaction((second) =>
      t.transaction((first) => t.lock(() => touch(first).then(() => t.add(second))), true),
    ),
  'on connections that claim at once': (t) =>
    t.transaction((first) => t.lock(() => Promise.allSettled([touch(first), t.add(t.pool)])), true),
};

const holder = fc.record({
  form: fc.constantFrom(...Object.keys(FORMS)),
  pauses: fc.array(fc.record({ time: fc.nat(6), overtaken: fc.boolean() }), {
    minLength: 4,
    maxLength: 4,
  }),
  fate: fc.constantFrom('COMMIT', 'ROLLBACK', 'killed early', 'killed'),
});

const stage = new FenceStage();

/** Lets holders overlap. A deposit also writes its receipt, so the two must agree however it ends. */
async function overlap(pool: pg.Pool) {
  await stage.admin.query('DROP TABLE IF EXISTS receipts; CREATE TABLE receipts (form text)');
  const apps = await Promise.all(Array.from({ length: AT_ONCE }, () => stage.app()));
  const scripts = fc.sample(holder, { seed: SEED, numRuns: HOLDERS, unbiased: true });
  let losses = 0;
  pool.on('connect', (client) => client.on('error', () => undefined));

  async function play(
    locks: (typeof apps)[number],
    { form, pauses, fate }: (typeof scripts)[number],
  ) {
    const pause = async () => {
      const { time = 0, overtaken = false } = pauses.shift() ?? {};
      if (overtaken) await stage.evict('key');
      await sleep(time);
    };
    const doomed = async (work: (client: pg.PoolClient) => Promise<unknown>) => {
      const client = await pool.connect();
      let isSound = false;
      try {
        const { rows } = await outside(() =>
          client.query('BEGIN; SELECT pg_backend_pid() AS pid'),
        ).then((all) => [all].flat()[1]!);
        const kill = () => stage.admin.query('SELECT pg_terminate_backend($1)', [rows[0].pid]);
        const early = fate === 'killed early' && sleep(8).then(kill);
        await work(client).finally(async () => {
          await (early || (fate === 'killed' ? kill() : client.query(fate)));
          isSound = !fate.startsWith('killed');
        });
      } finally {
        client.release(!isSound);
      }
    };
    // An evicted key wakes no waiter, so each one polls.
    const lock: Holder['lock'] = (work) =>
      locks.withLock('key', () => pause().then(work), {
        wait: 0,
        onBusy: () => sleep(3).then(() => lock(work)),
      });
    await FORMS[form]!({
      pool,
      lock,
      scope: (work) => locks.scope(work),
      async add(from, to = from) {
        const balance = await read(from);
        await pause();
        await to.query(
          `WITH receipt AS (INSERT INTO receipts VALUES ($2)) UPDATE wallets SET balance = $1 WHERE id = 'a'`,
          [balance + 1, form],
        );
      },
      transaction: (work, mayFail) =>
        mayFail ? doomed(work) : inTransaction(pool, (client) => work(client).then(pause)),
    });
  }

  // On a slow machine, all holders of some form may lose. So each form first runs once undisturbed.
  for (const form of Object.keys(FORMS)) await play(apps[0]!, { form, pauses: [], fate: 'COMMIT' });
  await Promise.all(
    apps.map(async (locks) => {
      for (let script; (script = scripts.shift());) {
        await play(locks, script).catch((error: Error) => {
          if (error instanceof LockLostError) losses++;
          else if (!KILLED.test(error.message)) throw error;
        });
      }
    }),
  );
  const { rows } = await stage.admin.query(
    'SELECT count(*)::int AS made, count(DISTINCT form)::int AS forms FROM receipts',
  );
  return { lostUpdates: rows[0].made - (await stage.balance()), forms: rows[0].forms, losses };
}

describe('holders that overlap at random, in every form', () => {
  it('lose updates on plain pg', async () => {
    const pool = new pg.Pool({ connectionString: stage.url(), max: 3 * AT_ONCE }).on(
      'error',
      () => undefined,
    );
    stage.afterTest(() => pool.end());
    expect((await overlap(pool)).lostUpdates).toBeGreaterThan(10);
  });

  it.each(ROUTES)('lose none through the fence, %s', async (route) => {
    const result = await overlap(
      stage.pool({ connectionString: stage.url(route), max: 3 * AT_ONCE }),
    );
    expect(result).toMatchObject({ lostUpdates: 0, forms: Object.keys(FORMS).length });
    expect(result.losses).toBeGreaterThan(HOLDERS / 4);
  });
});
