import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { DataSource, EntitySchema } from 'typeorm';
import { failureOf, sleep, times } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, outside, read, TABLE, write } from '../support/fence-stage.js';

/** As release 0.3 made it. */
const OLD_TABLE = `CREATE UNLOGGED TABLE public.with_lock_fences
  (key uuid PRIMARY KEY, holder uuid NOT NULL, fence bigint NOT NULL, expires_at timestamptz NOT NULL)`;

export function table(stage: FenceStage): void {
  it('is created, with its schema and whatever its name, by many connections at once', async () => {
    const [locks, { url, admin }] = [await stage.app(), await stage.database()];
    const pool = stage.pool(
      { connectionString: url },
      { table: `Sömé $install$ %s.it's \\ $body$ 😀` },
    );
    const bump = () => pool.query('UPDATE wallets SET balance = balance + 1');
    await Promise.all(times(6, (index) => locks.withLock([`key:${index}`, `and:${index}`], bump)));
    expect(await read(admin)).toBe(6);
    expect(await stage.rows(`"Sömé $install$ %s"."it's \\ $body$ 😀"`, admin)).toBe(12);
  });

  it('names the row of a key as every release must, for a rolling deploy', async () => {
    const [locks, pool] = [await stage.app({ prefix: 'lock:' }), stage.pool()];
    const ofKey = `SELECT fence::float8 FROM ${TABLE} WHERE key = left(encode(sha256('0/lock:key'), 'hex'), 32)::uuid`;
    await locks.withLock('key', async ({ fence }) => {
      expect((await pool.query(ofKey)).rows).toEqual([{ fence }]);
    });
  });

  it('is the same one for a connection whose search path the app has changed', async () => {
    const [locks, { url, admin }] = [await stage.app(), await stage.database()];
    await admin.query(OLD_TABLE);
    const client = await stage.connect(stage.pool({ connectionString: url }));
    await client.query('SET search_path = pg_catalog');
    await locks.withLock('key', () => client.query('UPDATE public.wallets SET balance = 1'));
    expect(await stage.rows('public.with_lock_fences', admin)).toBe(1);
    expect((await client.query('SHOW search_path')).rows).toEqual([{ search_path: 'pg_catalog' }]);
  });

  it('leaves nothing in public, and lets a migration make the schema of the search path', async () => {
    const [locks, { url, admin }] = [await stage.app(), await stage.database()];
    const inPublic = `SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
      UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace`;
    const before = (await admin.query(inPublic)).rows;
    const pool = stage.pool({ connectionString: url, options: '-c search_path=app' });
    await locks.withLock('migrate', () => pool.query('CREATE SCHEMA app; CREATE TABLE made ()'));
    await locks.withLock('key', () => add(stage.pool({ connectionString: url }), 1));
    expect((await admin.query(inPublic)).rows).toEqual(before);
    expect(await stage.rows('app.made', admin)).toBe(0);
  });

  it.each(['in a schema of its own', 'where release 0.3 put it'])(
    "lets TypeORM's synchronize(true) run under a lock, with the table %s",
    async (where) => {
      const [locks, { url, admin }] = [await stage.app(), await stage.database()];
      if (where.includes('0.3')) await admin.query(OLD_TABLE);
      const entities = [
        new EntitySchema({ name: 'notes', columns: { id: { type: Number, primary: true } } }),
      ];
      const source = await new DataSource({
        type: 'postgres',
        driver: fenced(pg),
        url,
        entities,
      }).initialize();
      stage.afterTest(() => source.destroy());
      await locks.withLock('migrate', () => source.synchronize(true));
      expect(await stage.rows('notes', admin)).toBe(0);
    },
  );

  it.each([
    'DROP SCHEMA with_lock CASCADE',
    `DROP TABLE ${TABLE}`,
    `TRUNCATE ${TABLE}`,
    `DELETE FROM ${TABLE}`,
  ])('after %s, lets a live holder go on, and no stale one', async (sql) => {
    const [locks, { url, admin }] = [await stage.app(), await stage.database()];
    const pool = stage.pool({ connectionString: url });
    await locks.withLock('key', async () => {
      await read(pool);
      await admin.query(sql);
      await add(pool, 1);
    });
    for (const before of [() => read(pool), () => undefined]) {
      await stage.loseLock(locks, async () => {
        await before();
        await stage.overtake('key', () => add(pool, 10));
        await admin.query(sql);
        await failureOf(write(pool, 0), LockLostError);
      });
    }
    expect(await read(admin)).toBe(21);
  });

  it("is swept of expired rows on the app's connections, and a long holder then claims again", async () => {
    const [locks, pool] = [await stage.app(), stage.pool({}, { table: 'tidy' })];
    const others = (count: number) =>
      outside(() =>
        Promise.all(times(count, (index) => locks.withLock(`key:${index % 10}`, () => read(pool)))),
      );
    const expireAll = async () => {
      await stage.admin.query(`UPDATE with_lock.tidy SET expires_at = now();
        INSERT INTO with_lock.tidy SELECT gen_random_uuid(), gen_random_uuid(), 1, now() FROM generate_series(1, 1000)`);
      await others(400);
      expect(await stage.rows('with_lock.tidy')).toBe(10);
    };
    await locks.withLock('long', async () => {
      await add(pool, 1);
      await expireAll();
      await add(pool, 1);
      await Promise.all([expireAll(), sleep(300)]);
      await inTransaction(pool, (client) => write(client, 3));
    });
    expect(await stage.balance()).toBe(3);
  });
}
