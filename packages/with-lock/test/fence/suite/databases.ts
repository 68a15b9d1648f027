import { startRedis, waitFor } from '@app/dev-servers';
import { beforeAll, expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { failureOf, times } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, outside, read, write } from '../support/fence-stage.js';

export function databases(stage: FenceStage): void {
  const otherUrl = () => stage.urlWith({ pathname: 'other' });

  /** As Sequelize and knex make theirs. */
  async function withLoneClient<T>(
    work: (client: pg.Client) => Promise<T>,
    table?: string,
  ): Promise<T> {
    const client = new (fenced(pg, { table }).Client)(stage.url());
    await client.connect();
    return work(client).finally(() => client.end());
  }

  beforeAll(async () => {
    await stage.admin.query('CREATE DATABASE other');
    await stage.admin.query(
      `ALTER DATABASE other SET default_transaction_isolation = 'serializable'`,
    );
  });

  it('keeps the same key of apps with different prefixes or Redis databases apart', async () => {
    const [ours, pool] = [await stage.app(), stage.pool()];
    const others = [await stage.app({ prefix: 'theirs:' }), await stage.appWith({ db: 1 })];
    await ours.withLock('key', async () => {
      for (const theirs of others)
        await outside(() => theirs.withLock('key', () => add(pool, 1, 'b')));
      await add(pool, 1);
    });
    expect([await stage.balance('a'), await stage.balance('b')]).toEqual([1, 2]);
  });

  it('lets only the later of two holders write when two primaries grant the key', async () => {
    const second = await startRedis();
    stage.afterTest(() => second.stop());
    const [ours, theirs, pool] = [
      await stage.app(),
      await stage.app({ redis: second.url, restartGrace: 0 }),
      stage.pool(),
    ];
    await stage.loseLock(ours, async () => {
      await outside(() => theirs.withLock('key', () => add(pool, 10)));
      await failureOf(write(pool, 1), LockLostError);
    });
    expect(await stage.balance()).toBe(10);
  });

  it('fences a holder in each database, whatever its isolation level', async () => {
    const [locks, here, there] = [
      await stage.app(),
      stage.pool(),
      stage.pool({ connectionString: otherUrl() }),
    ];
    await there.query('CREATE TABLE IF NOT EXISTS notes (n int)');
    const note = () => there.query('INSERT INTO notes VALUES (1)');
    await Promise.all(times(20, (index) => locks.withLock(`key:${index % 4}`, note)));
    await stage.loseLock(locks, async () => {
      await Promise.all([write(here, 1), note()]);
      await stage.overtake();
      await Promise.all([write(here, 2), note()].map((call) => failureOf(call, LockLostError)));
    });
  });

  it('does not shut a holder out of one database that it reaches by two addresses', async () => {
    const [locks, direct] = [await stage.app(), stage.pool()];
    await locks.withLock('key', () =>
      inTransaction(direct, async (client) => {
        await add(client, 1);
        await add(stage.pool({ connectionString: stage.url('through PgBouncer') }), 1, 'b');
      }),
    );
    expect([await stage.balance('a'), await stage.balance('b')]).toEqual([1, 1]);
  });

  it('claims before the first read in a database that the work is the first to connect to', async () => {
    const locks = await stage.app();
    await stage.loseLock(locks, () =>
      withLoneClient(async (client) => {
        await add(client, 1);
        await stage.overtake();
        await failureOf(write(client, 2), LockLostError);
      }),
    );
    expect(await stage.balance()).toBe(1);
  });

  it('does not let a stale holder claim late, though no row is left of its successor', async () => {
    await stage.loseLock(await stage.app(), async () => {
      await stage.overtake();
      await failureOf(
        withLoneClient((client) => write(client, 1)),
        LockLostError,
      );
    });
  });

  it("still claims where an ORM's pool has closed its idle clients", async () => {
    const locks = await stage.app();
    await withLoneClient(read, 'idle');
    expect(await locks.withLock('key', () => stage.rows('idle'))).toBe(1);
  });

  it('forgets a database whose pool has ended, or whose last client has ended and which is gone', async () => {
    const locks = await stage.app();
    await stage.pool({ connectionString: stage.urlWith({ pathname: 'nowhere' }) }).end();
    const client = new (fenced(pg).Client)(otherUrl());
    await client.connect();
    await locks.withLock('key', () => 1);
    await client.end();
    await stage.admin.query('DROP DATABASE other');
    expect(await locks.withLock('key', () => 'ran')).toBe('ran');
  });

  it("closes its own connections, and removes its rows, with the app's last pool", async () => {
    const [locks, pool] = [
      await stage.app(),
      stage.pool({ application_name: 'closing' }, { table: 'closing' }),
    ];
    const connections = async () =>
      (await stage.admin.query(`SELECT FROM pg_stat_activity WHERE application_name = 'closing'`))
        .rowCount;
    await locks.withLock('key', () => 1);
    expect(await connections()).toBeGreaterThan(0);
    await pool.end();
    expect(await stage.rows('closing')).toBe(0);
    await waitFor(async () => (await connections()) === 0, 'our connection to close', 5000);
  });

  it('reads from a replica, needs it for no lock, and fences it once it is promoted', async () => {
    const locks = await stage.app();
    const replica = await stage.postgres.startReplica();
    stage.afterTest(() => replica.stop());
    const pool = stage.pool({ connectionString: replica.url });
    await locks.withLock('key', async () => {
      expect(await inTransaction(pool, read)).toBe(0);
      await expect(write(pool, 1)).rejects.toMatchObject({ code: '25006' });
    });
    await replica.halt();
    expect(await locks.withLock('key', () => 'ran')).toBe('ran');
    await replica.resume();
    await pool.query('SELECT pg_promote()');
    await waitFor(() => locks.withLock('key', () => add(pool, 1)), 'a write on the new primary');
    await stage.loseLock(locks, () =>
      stage.overtake().then(() => failureOf(write(pool, 2), LockLostError)),
    );
    expect(await read(pool)).toBe(1);
  });
}
