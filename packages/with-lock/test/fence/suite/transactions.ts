import { expect, it } from '@jest/globals';
import { LockBusyError, LockLostError } from 'nestjs-with-lock';
import type pg from 'pg';
import { failureOf, isFree, sleep, times } from '../../support/observe.js';
import type { FenceStage, Route } from '../support/fence-stage.js';
import { add, inTransaction, read, write } from '../support/fence-stage.js';

export function transactions(stage: FenceStage, route: Route): void {
  const newPool = () => stage.pool({ connectionString: stage.url(route) });

  it('loses no update in transactions that are opened by hand around the lock', async () => {
    const apps = await stage.pair();
    const depositAll = async (pool: pg.Pool, fenced: boolean) => {
      const deposit = (index: number) =>
        inTransaction(pool, async (client) => {
          await apps[index % 2]!.withLock('key', () => add(client, 1), { fenced });
          await sleep(15);
        });
      await Promise.all(times(20, deposit));
      return stage.balance();
    };
    expect(await depositAll(newPool(), true)).toBe(20);
    expect(await depositAll(stage.admin, false)).toBeLessThan(40);
  });

  it('has the next holder wait for a transaction that has only read, and holds no other key up', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const client = await stage.connect(pool);
    await client.query('BEGIN');
    const balance = await locks.withLock('key', () => read(client));
    expect(await isFree(locks, 'key')).toBe(false);
    const next = locks.withLock('key', () => add(pool, 10));
    await Promise.all(times(20, (index) => locks.withLock(`other:${index}`, () => 1, { wait: 0 })));
    await write(client, balance + 1);
    await client.query('COMMIT');
    await next;
    expect(await stage.balance()).toBe(11);
  });

  it("says why a second call in one's own open transaction is busy, and leaves no claim behind", async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    await inTransaction(pool, async (client) => {
      await locks.withLock('key', () => add(client, 1));
      const second = locks.withLock('key', () => add(client, 1), { wait: 300 });
      expect((await failureOf(second, LockBusyError)).detail).toMatch(/locks\.scope/);
    });
    await locks.withLock('key', () => add(pool, 10), { wait: 0 });
    expect(await stage.balance()).toBe(11);
  });

  it('fails a transaction whose snapshot is older than the lock, and says why', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const call = inTransaction(
      pool,
      async (client) => {
        await read(client, 'b');
        await locks.withLock('key', () => add(client, 1));
      },
      'ISOLATION LEVEL REPEATABLE READ',
    );
    expect((await failureOf(call, LockLostError)).detail).toMatch(
      /snapshot is older than the lock/,
    );
  });

  it.each(['REPEATABLE READ', 'SERIALIZABLE'])(
    'keeps the level %s, set after BEGIN',
    async (level) => {
      const [locks, pool] = [await stage.app(), newPool()];
      const deposit = () =>
        inTransaction(pool, async (client) => {
          await client.query(`SET TRANSACTION ISOLATION LEVEL ${level}`);
          await add(client, 1);
          return (await client.query('SHOW transaction_isolation')).rows[0].transaction_isolation;
        });
      const levels = await Promise.all(times(5, () => locks.withLock('key', deposit)));
      expect([...new Set(levels), await stage.balance()]).toEqual([level.toLowerCase(), 5]);
    },
  );

  it('refuses a write above READ COMMITTED though its snapshot still shows the lock', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await stage.loseLock(locks, async () => {
      await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT early');
      await read(client);
      await client.query('ROLLBACK TO early');
      await stage.overtake();
      await failureOf(write(client, 1), LockLostError);
    });
  });

  it('lets a read-only transaction read, and fail to write as ever', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const work = async (client: pg.PoolClient) => {
      expect(await read(client)).toBe(0);
      await client.query('SELECT pg_sleep(0)');
      await write(client, 1);
    };
    const call = locks.withLock('key', () => inTransaction(pool, work, 'READ ONLY'));
    await expect(call).rejects.toMatchObject({ code: '25006' });
  });

  it.each([
    ['a rollback to a savepoint', 'BEGIN; SAVEPOINT early', 'ROLLBACK TO SAVEPOINT early'],
    ['a chained commit', 'BEGIN', 'COMMIT AND CHAIN'],
    ['a read-only savepoint', 'BEGIN; SAVEPOINT early; SET TRANSACTION READ ONLY', 'RELEASE early'],
  ])('checks again after %s', async (_, opening, unlocking) => {
    const [locks, client] = [await stage.app(), await stage.connect(newPool())];
    await stage.loseLock(locks, async () => {
      await client.query(opening);
      await read(client);
      await client.query(unlocking);
      await stage.overtake();
      await failureOf(write(client, 1), LockLostError);
    });
  });

  it('commits nothing of a transaction whose refusal was swallowed', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    await inTransaction(pool, async (client) => {
      await write(client, 1, 'b');
      await stage.loseLock(locks, async () => {
        await stage.overtake();
        await write(client, 1).catch(() => undefined);
      });
    });
    expect([await stage.balance('a'), await stage.balance('b')]).toEqual([0, 0]);
  });

  it('lets one holder write on two connections at once', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    await locks.withLock('key', () =>
      inTransaction(pool, async (one) => {
        await add(one, 1, 'a');
        await inTransaction(pool, (other) => add(other, 1, 'b'));
        await add(pool, 1, 'c');
      }),
    );
    expect(await Promise.all(['a', 'b', 'c'].map((id) => stage.balance(id)))).toEqual([1, 1, 1]);
  });
}
