import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { waitFor } from '@app/dev-servers';
import { beforeAll, expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import type pg from 'pg';
import copy from 'pg-copy-streams';
import Cursor from 'pg-cursor';
import { failureOf, SLACK, stopwatch } from '../../support/observe.js';
import type { FenceStage, Route } from '../support/fence-stage.js';
import { add, read, write } from '../support/fence-stage.js';

const BUMP = `UPDATE wallets SET balance = balance + 1 WHERE id = 'a'`;
const ROUTINES = `
  CREATE OR REPLACE FUNCTION bump() RETURNS int LANGUAGE sql AS $$ ${BUMP} RETURNING balance $$;
  CREATE SCHEMA IF NOT EXISTS own;
  CREATE OR REPLACE FUNCTION own.now() RETURNS int LANGUAGE sql AS 'SELECT bump()';
  CREATE OR REPLACE PROCEDURE bump_by(n int) LANGUAGE sql AS $$ ${BUMP} $$;
  CREATE OR REPLACE PROCEDURE bump_twice(n int) LANGUAGE plpgsql AS $$ BEGIN ${BUMP}; COMMIT; ${BUMP}; END $$`;

/** Each adds 1 to the sum of all balances. */
const ONE_STATEMENT = [
  BUMP,
  `/* SELECT /* 1 */ ; */ -- BEGIN;\n ${BUMP.toLowerCase()};`,
  `INSERT INTO wallets VALUES (gen_random_uuid(), 1)`,
  `MERGE INTO wallets USING (VALUES ('a')) given (id) ON wallets.id = given.id WHEN MATCHED THEN UPDATE SET balance = balance + 1`,
  `WITH done AS (${BUMP} RETURNING 1) SELECT * FROM done`,
  `SELECT bump()`,
  `(SELECT * FROM "bump" /**/ ())`,
  `SELECT own.now()`,
  `VALUES (bump())`,
  `CALL bump_by(1)`,
  `DO $x$ BEGIN ${BUMP}; END $x$`,
  `EXPLAIN ANALYZE ${BUMP}`,
];
const SEVERAL_STATEMENTS = [
  `SELECT ';'; ${BUMP}`,
  `SELECT E'\\';', '\\', $a$;'$a$ AS ";"; ${BUMP}`,
  `SELECT E'a'\n'\\''; ${BUMP}; SELECT ''`,
  `BEGIN ISOLATION LEVEL REPEATABLE READ; ${BUMP}; COMMIT`,
  `BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; LOCK wallets; ${BUMP}; COMMIT`,
  `BEGIN ISOLATION LEVEL SERIALIZABLE, DEFERRABLE; ${BUMP}; COMMIT`,
  `BEGIN; SELECT 1; COMMIT; BEGIN; ${BUMP}; COMMIT`,
  `;; COMMIT; ${BUMP}`,
  `PREPARE once AS ${BUMP}; EXECUTE once; DEALLOCATE once`,
  `CREATE FUNCTION pg_temp.f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END; DROP FUNCTION pg_temp.f; ${BUMP}`,
  `CREATE TEMP TABLE t (n int) ON COMMIT DROP; CREATE RULE r AS ON INSERT TO t DO (SELECT 1; ${BUMP}); INSERT INTO t VALUES (1)`,
];

type Form = (client: pg.PoolClient) => Promise<unknown>;

const FORMS: [string, Form][] = [
  ...[...ONE_STATEMENT, ...SEVERAL_STATEMENTS].map((sql): [string, Form] => [
    sql,
    (client) => client.query(sql),
  ]),
  ...ONE_STATEMENT.map((sql): [string, Form] => [
    `prepared: ${sql}`,
    (client) => client.query({ text: sql, queryMode: 'extended' } as pg.QueryConfig),
  ]),
  ['a cursor', (client) => client.query(new Cursor(`${BUMP} RETURNING 1`)).read(2)],
  [
    'COPY FROM',
    (client) =>
      pipeline(
        Readable.from([`${Math.random()}\t1\n`]),
        client.query(copy.from('COPY wallets FROM STDIN')),
      ),
  ],
  ['COPY TO', (client) => text(client.query(copy.to(`COPY (${BUMP} RETURNING 1) TO STDOUT`)))],
];

export function statements(stage: FenceStage, route: Route): void {
  const newPool = () => stage.pool({ connectionString: stage.url(route) });
  const sum = async () =>
    (await stage.admin.query('SELECT sum(balance)::int FROM wallets')).rows[0].sum;

  beforeAll(() => stage.admin.query(ROUTINES));

  it('commits each form of write for a holder, and none for a stale one', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await stage.loseLock(locks, async () => {
      for (const [index, [name, form]] of FORMS.entries()) {
        await form(client);
        await client.query('SELECT 1');
        expect([name, await sum()]).toEqual([name, index + 1]);
      }
      await stage.overtake();
      for (const [name, form] of FORMS) {
        const outcome = await form(client).catch((error: unknown) => error);
        await client.query('ROLLBACK');
        expect([name, outcome instanceof LockLostError, await sum()]).toEqual([
          name,
          true,
          FORMS.length,
        ]);
      }
    });
  });

  it('refuses DELETE, TRUNCATE, SELECT INTO and changes of the schema, but lets a stale holder read', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    await stage.loseLock(locks, async () => {
      await read(pool);
      await stage.overtake();
      for (const sql of [
        'DELETE FROM wallets',
        'TRUNCATE wallets',
        'SELECT 1 INTO made',
        'DROP TABLE wallets',
        'CREATE INDEX CONCURRENTLY made ON wallets (balance)',
      ])
        await failureOf(pool.query(sql), LockLostError);
      expect((await pool.query('SELECT count(*)::int FROM wallets')).rows).toEqual([{ count: 26 }]);
    });
  });

  it.each(['', 'BEGIN ISOLATION LEVEL REPEATABLE READ;'])(
    'has the next holder wait for the text "%s SELECT pg_sleep(…); UPDATE …; COMMIT"',
    async (begin) => {
      const [locks, pool] = [await stage.app(), newPool()];
      const sleeping = `SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'`;
      await stage.loseLock(locks, async () => {
        const slow = pool.query(`${begin} SELECT pg_sleep(0.5); ${BUMP}; COMMIT`);
        await waitFor(async () => (await stage.admin.query(sleeping)).rowCount, 'the text to run');
        await Promise.all([slow, stage.overtake('key', () => add(pool, 10))]);
      });
      expect(await stage.balance()).toBe(11);
    },
  );

  it('refuses a text that would write after a transaction in which nothing can be checked', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await locks.withLock('key', async () => {
      await client.query('BEGIN READ ONLY');
      await expect(client.query(`COMMIT; ${BUMP}`)).rejects.toMatchObject({ code: '25001' });
      await expect(client.query(`ROLLBACK; ${BUMP}`)).rejects.toThrow(/rollback by itself/);
      await client.query('ROLLBACK');
    });
    expect(await stage.balance()).toBe(0);
  });

  it('reads a text in a time that grows only with its length', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const elapsed = stopwatch();
    const text = `SELECT E'\\n' ${'-'.repeat(100_000)}`;
    await locks.withLock('key', () => pool.query(text));
    expect(elapsed()).toBeLessThan(5 * SLACK);
  });

  it("shows the app's own statement in pg_stat_activity under a lock of 20 keys", async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const text = `${BUMP} RETURNING (SELECT query FROM pg_stat_activity WHERE pid = pg_backend_pid())`;
    const keys = Array.from({ length: 20 }, (_, index) => `key:${index}`);
    const { rows } = await locks.withLock(keys, () => pool.query(text));
    expect(rows).toEqual([{ query: text }]);
  });

  it('finds a write behind a string with backslashes, where those escape', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await client.query('SET standard_conforming_strings = off');
    await stage.loseLock(locks, async () => {
      await stage.overtake();
      await failureOf(client.query(`SELECT '\\''; ${BUMP}; SELECT '\\''`), LockLostError);
    });
  });

  it('reports a COPY that fails, also at its commit, and leaves the connection usable', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await stage.admin.query(
      'CREATE TABLE IF NOT EXISTS late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)',
    );
    const load = (rows: string) =>
      pipeline(Readable.from([rows]), client.query(copy.from('COPY late FROM STDIN')));
    await locks.withLock('key', async () => {
      await expect(load('no number\n')).rejects.toMatchObject({ code: '22P02' });
      await expect(load('1\n1\n')).rejects.toMatchObject({ code: '23505' });
      await write(client, 1);
    });
    expect(await stage.balance()).toBe(1);
  });

  it('runs a migration whose statements allow no transaction', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    await locks.withLock('migrate', async () => {
      for (const sql of [
        'CREATE INDEX CONCURRENTLY by_balance ON wallets (balance)',
        'REINDEX INDEX CONCURRENTLY by_balance',
        'DROP INDEX CONCURRENTLY by_balance',
        'VACUUM wallets',
        'ALTER SYSTEM RESET work_mem',
        'DROP DATABASE IF EXISTS nowhere',
        'DISCARD ALL',
      ])
        await expect(pool.query(sql)).resolves.toBeDefined();
    });
  });

  it('refuses a procedure that commits along the way, and says what to do', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await locks.withLock('key', async () => {
      await expect(client.query('CALL bump_twice(1)')).rejects.toThrow(/fenced: false/);
      await expect(client.query('CALL bump_twice($1)', [1])).rejects.toThrow(/fenced: false/);
      expect(await read(client)).toBe(0);
    });
    await locks.withLock('key', () => client.query('CALL bump_twice($1)', [1]), { fenced: false });
    expect(await stage.balance()).toBe(2);
  });
}
