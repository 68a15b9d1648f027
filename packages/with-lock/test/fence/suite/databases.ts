import { startRedis } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { failureOf, times } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, outside, read, write } from '../support/fence-stage.js';

export function databases(stage: FenceStage): void {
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
    const { name, url, admin } = await stage.database();
    await admin.query(`ALTER DATABASE ${name} SET default_transaction_isolation = 'serializable'`);
    const [locks, here, there] = [
      await stage.app(),
      stage.pool(),
      stage.pool({ connectionString: url }),
    ];
    await Promise.all(times(20, () => locks.withLock('key', () => add(there, 1))));
    await stage.loseLock(locks, async () => {
      await Promise.all([add(here, 1), add(there, 1)]);
      await stage.overtake('key', () => Promise.all([read(here), read(there)]));
      await Promise.all([here, there].map((pool) => failureOf(write(pool, 0), LockLostError)));
    });
    expect([await read(here), await read(there)]).toEqual([1, 21]);
  });

  it('writes only to the tenant that is used, and fails only the one whose database is missing', async () => {
    const locks = await stage.app();
    const tenants = [];
    while (tenants.length < 3) tenants.push(await stage.database());
    const pools = tenants.map(({ url }) => stage.pool({ connectionString: url }));
    const missing = new DataSource({
      type: 'postgres',
      driver: fenced(pg),
      url: stage.urlWith({ pathname: 'nowhere' }),
    });
    await expect(missing.initialize()).rejects.toMatchObject({ code: '3D000' });
    await Promise.all(pools.map((pool) => read(pool)));

    await locks.withLock('key', () => add(pools[0]!, 1));
    const nowhere = stage.pool({ connectionString: stage.urlWith({ pathname: 'nowhere' }) });
    await expect(locks.withLock('key', () => read(nowhere))).rejects.toMatchObject({
      code: '3D000',
    });
    const schemas = tenants.map(({ admin }) =>
      admin.query(`SELECT FROM pg_namespace WHERE nspname = 'with_lock'`),
    );
    expect((await Promise.all(schemas)).map(({ rowCount }) => rowCount)).toEqual([1, 0, 0]);
  });

  it('does not shut a holder out of one database that it reaches by two addresses', async () => {
    const [locks, direct] = [await stage.app(), stage.pool()];
    await inTransaction(direct, (client) =>
      locks.withLock('key', async () => {
        await add(client, 1);
        await add(stage.pool({ connectionString: stage.url('through PgBouncer') }), 1, 'b');
      }),
    );
    expect([await stage.balance('a'), await stage.balance('b')]).toEqual([1, 1]);
  });

  it('lets a database be dropped under a lock, once its lone client has ended', async () => {
    const [locks, { name, url, admin }] = [await stage.app(), await stage.database()];
    const client = new (fenced(pg).Client)(url);
    await client.connect();
    await locks.withLock('key', () => add(client, 1));
    await Promise.all([client.end(), admin.end()]);
    const dropped = await locks.withLock('key', () => stage.pool().query(`DROP DATABASE ${name}`));
    expect(dropped.command).toBe('DROP');
  });

  it('runs while a database is read-only, and for a role that is by default', async () => {
    const [locks, { name, url, admin }] = [await stage.app(), await stage.database()];
    await admin.query(`ALTER DATABASE ${name} SET default_transaction_read_only = on`);
    const pool = stage.pool({ connectionString: url, max: 1 });
    await locks.withLock('key', async () => {
      await expect(add(pool, 100)).rejects.toMatchObject({ code: '25006' });
      await inTransaction(pool, (client) => add(client, 1), 'READ WRITE');
      await pool.query('BEGIN READ WRITE; UPDATE wallets SET balance = balance + 1; COMMIT');
      await admin.query(`ALTER DATABASE ${name} RESET default_transaction_read_only`);
      await add(stage.pool({ connectionString: url }), 1);
    });
    await inTransaction(
      pool,
      (client) => locks.withLock('key', () => add(client, 1)),
      'READ WRITE',
    );
    expect(await read(admin)).toBe(4);
  });

  it('reads from a standby, and fences the same connections once it is promoted', async () => {
    const [locks, primary] = [await stage.app(), stage.pool()];
    await locks.withLock('key', () => read(primary));
    const replica = await stage.postgres.startReplica();
    stage.afterTest(() => replica.stop());
    const pool = stage.pool({ connectionString: replica.url, max: 1 });
    await locks.withLock('key', async () => {
      expect(await inTransaction(pool, read)).toBe(0);
      await expect(write(pool, 1)).rejects.toMatchObject({ code: '25006' });
    });
    await pool.query('SELECT pg_promote()');
    await inTransaction(pool, (client) => locks.withLock('key', () => add(client, 1)));
    await stage.loseLock(locks, async () => {
      const balance = await read(pool);
      await stage.overtake('key', () => add(pool, 10));
      await failureOf(write(pool, balance + 1), LockLostError);
    });
    expect(await read(pool)).toBe(11);
  });

  it('refuses the write of a holder that has read from a standby, and says what to do', async () => {
    const [locks, primary] = [await stage.app(), stage.pool()];
    const replica = await stage.postgres.startReplica();
    stage.afterTest(() => replica.stop());
    const standby = stage.pool({ connectionString: replica.url });
    await standby.query('SELECT pg_wal_replay_pause()');
    await write(stage.admin, 10);
    const deposit = async () => {
      const balance = await read(standby);
      await primary.query('SELECT pg_sleep(0)');
      await write(primary, balance + 1);
    };
    const inScope = () =>
      locks.scope(() => locks.withLock('key', () => read(standby)).then(() => write(primary, 1)));
    for (const call of [() => locks.withLock('key', deposit), inScope]) {
      const { detail } = await failureOf(call(), LockLostError);
      expect(detail).toMatch(/has read from a standby.*Read from the primary/);
    }
    expect(await stage.balance()).toBe(10);
    await locks.withLock('key', deposit, { fenced: false });
    expect(await stage.balance()).toBe(1);
  });
}
