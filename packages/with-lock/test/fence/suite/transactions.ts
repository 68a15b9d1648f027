import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import type pg from 'pg';
import { failureOf, SLACK, sleep, stopwatch, times } from '../../support/observe.js';
import type { FenceStage, Route } from '../support/fence-stage.js';
import { add, backendOf, inTransaction, read, write } from '../support/fence-stage.js';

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
    const next = locks.withLock('key', () => add(pool, 10));
    await stage.untilBlocked();
    const other = (index: number) =>
      locks.withLock(`other:${index}`, () => read(pool), { wait: 0 });
    await Promise.all(times(20, other));
    await write(client, balance + 1);
    await client.query('COMMIT');
    await next;
    expect(await stage.balance()).toBe(11);
  });

  it.each(['READ COMMITTED', 'REPEATABLE READ'])(
    'lets a test that runs in one transaction at %s take a key again and again',
    async (level) => {
      const [locks, client] = [await stage.app(), await stage.connect(newPool())];
      await client.query(`BEGIN ISOLATION LEVEL ${level}`);
      for (let call = 0; call < 3; call++)
        await locks.withLock('key', () => add(client, 1), { wait: 0 });
      expect(await read(client)).toBe(3);
      await client.query('ROLLBACK');
      await locks.withLock('key', () => add(client, 10), { wait: 0 });
      expect(await stage.balance()).toBe(10);
    },
  );

  it.each(['inside', 'around'])(
    'loses the lock after its wait, and names the backend whose transaction was %s the last lock',
    async (where) => {
      const [locks, pool] = [await stage.app(), newPool()];
      const [open, innocent] = [await stage.connect(pool), await stage.connect(pool)];
      const leaveOpen = async (key: string, client: pg.PoolClient, id: string) => {
        if (where === 'around') await client.query('BEGIN');
        await locks.withLock(key, async () => {
          if (where === 'inside') await client.query('BEGIN');
          await add(client, 1, id);
        });
      };
      await leaveOpen('key', open, 'a');
      await leaveOpen('other', innocent, 'b');
      const elapsed = stopwatch();
      const call = locks.withLock('key', () => add(pool, 10), { wait: 400 });
      const { detail } = await failureOf(call, LockLostError);
      expect(elapsed()).toBeGreaterThanOrEqual(400);
      expect(elapsed()).toBeLessThan(500 + SLACK);
      expect(detail).toContain(`on the backend with pid ${await backendOf(open)}.`);
      await open.query('COMMIT');
      expect(await stage.balance()).toBe(1);
    },
  );

  it('runs more transactions with a lock than there are connections', async () => {
    const [locks, pool] = [
      await stage.app(),
      stage.pool({ connectionString: stage.url(route), max: 30 }),
    ];
    const deposit = (index: number) =>
      inTransaction(pool, async (client) => {
        await sleep(50);
        await locks.withLock(`key:${index}`, () =>
          add(client, 1, 'abcdefghijklmnopqrstuvwxyz'[index % 26]),
        );
      });
    await expect(Promise.all(times(30, deposit))).resolves.toHaveLength(30);
  });

  it('makes no serializable transactions on different keys fail each other', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const clients = await Promise.all(times(4, () => stage.connect(pool)));
    for (const client of clients) await client.query('BEGIN ISOLATION LEVEL SERIALIZABLE');
    for (const [index, client] of clients.entries())
      await locks.withLock(`key:${index}`, () =>
        client.query('INSERT INTO wallets VALUES ($1, 0)', [index]),
      );
    for (const client of clients) expect((await client.query('COMMIT')).command).toBe('COMMIT');
  });

  it("fails a snapshot that was made while the last holder's transaction was open", async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const last = await stage.connect(pool);
    await locks.withLock('key', () => last.query('BEGIN').then(() => add(last, 1)));
    const next = inTransaction(
      pool,
      (client) => locks.withLock('key', () => read(client)),
      'ISOLATION LEVEL REPEATABLE READ',
    );
    const failure = expect(next).rejects.toMatchObject({ code: '40001' });
    await stage.untilBlocked();
    await sleep(20);
    await last.query('COMMIT');
    await failure;
  });

  it('refuses the write of a holder that has only read in a read-only transaction from before its lock', async () => {
    const [locks, pool] = [await stage.app(), newPool()];
    const call = inTransaction(
      pool,
      (client) => locks.withLock('key', async () => write(pool, (await read(client)) + 1)),
      'READ ONLY',
    );
    expect((await failureOf(call, LockLostError)).detail).toMatch(
      /read in a read-only transaction/,
    );
    expect(await stage.balance()).toBe(0);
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
