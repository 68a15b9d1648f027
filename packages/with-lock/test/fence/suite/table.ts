import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { fenceTableSql } from 'nestjs-with-lock/pg';
import { sweepSql } from '../../../src/pg/claims/rows.js';
import { failureOf, times, unavailability } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, write } from '../support/fence-stage.js';

export function table(stage: FenceStage): void {
  it('is created, with its schema, by many connections at once', async () => {
    const table = `Some $with_lock$ schema.it's`;
    // With other options each is a database of its own to the fence, as in another process.
    const pools = times(6, (index) =>
      stage.pool({ options: `-c work_mem=${100 + index}` }, { table }),
    );
    const locks = await stage.app();
    await locks.withLock('key', () =>
      add(pools[0]!, 1).then(() => pools[1]!.query('SELECT pg_sleep(0)')),
    );
    expect(await stage.balance()).toBe(1);
  });

  it('gives a role that may not create or use it the SQL that is needed', async () => {
    await stage.admin.query(
      `CREATE ROLE "App" LOGIN PASSWORD 'secret'; GRANT ALL ON wallets TO "App"`,
    );
    const options = { table: 'locks.fences' };
    const pool = stage.pool(
      { connectionString: stage.urlWith({ username: 'App', password: 'secret' }) },
      options,
    );
    const locks = await stage.app();
    const deposit = () => locks.withLock('key', () => add(pool, 1));

    const missing = await unavailability(deposit());
    expect(missing).toContain(fenceTableSql(options));
    await stage.admin.query(missing.slice(missing.indexOf('CREATE SCHEMA')));
    await deposit();

    await stage.admin.query('REVOKE UPDATE ON locks.fences FROM "App"');
    const forbidden = await unavailability(deposit());
    await stage.admin.query(forbidden.slice(forbidden.indexOf('GRANT')));
    await deposit();
    expect(await stage.balance()).toBe(2);
  });

  it('names the row of a key as every release must, for a rolling deploy', async () => {
    stage.pool({}, { table: 'named' });
    const locks = await stage.app({ prefix: 'lock:' });
    const ofKey = `SELECT fence::float8 FROM named WHERE key = left(encode(sha256('0/lock:key'), 'hex'), 32)::uuid`;
    await locks.withLock('key', async ({ fence }) => {
      expect((await stage.admin.query(ofKey)).rows).toEqual([{ fence }]);
    });
  });

  it('is found after the app has changed its search path', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool())];
    await client.query('SET search_path = pg_catalog');
    await locks.withLock('key', () => client.query('UPDATE public.wallets SET balance = 1'));
    expect(await stage.balance()).toBe(1);
  });

  it('costs the present holders their locks when it is dropped, and is then made anew', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    await stage.loseLock(locks, async () => {
      await stage.admin.query('DROP TABLE with_lock_fences');
      await failureOf(write(pool, 1), LockLostError);
    });
    await locks.withLock('key', () => add(pool, 10));
    expect(await stage.balance()).toBe(10);
  });

  it("loses the rows of ended and dead holders but not a live one's, and that lets no stale holder in", async () => {
    const [locks, pool] = [await stage.app(), stage.pool({}, { table: 'tidy' })];
    await stage.admin.query(fenceTableSql({ table: 'tidy' }));
    await stage.admin.query(
      `INSERT INTO tidy VALUES (gen_random_uuid(), gen_random_uuid(), 1, now())`,
    );
    await locks.withLock('live', async () => {
      await stage.loseLock(locks, async () => {
        await stage.overtake();
        await Promise.all(times(1200, (index) => locks.withLock(`key:${index}`, () => 1)));
        await waitFor(async () => (await stage.rows('tidy')) === 1, 'old rows to go');
        await failureOf(write(pool, 1), LockLostError);
      });
      await write(pool, 2);
    });
    expect(await stage.balance()).toBe(2);
  });

  it("keeps a long holder's row from the sweep", async () => {
    const [locks, pool] = [
      await stage.app({ ttl: 3_600_000, restartGrace: 0 }),
      stage.pool({}, { table: 'long' }),
    ];
    await locks.withLock('key', async () => {
      await stage.admin.query(`UPDATE long SET expires_at = now()`);
      stage.skipTime(30_000);
      await waitFor(async () => (await stage.rows('long')) === 2, 'the row to be prolonged');
      await stage.admin.query(sweepSql('long'));
      await write(pool, 1);
    });
    expect(await stage.balance()).toBe(1);
  });
}
