import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import type pg from 'pg';
import { failureOf, times } from '../../support/observe.js';
import type { FenceStage, Route } from '../support/fence-stage.js';
import { add, backendOf, outside, read, write } from '../support/fence-stage.js';

/** A transaction that claims a row locks it. The holder's other connections are then side connections. */
export function sideConnections(stage: FenceStage, route: Route): void {
  async function setUp() {
    const pool = stage.pool({ connectionString: stage.url(route) });
    const [first, second] = [await stage.connect(pool), await stage.connect(pool)];
    await first.query('BEGIN');
    return { locks: await stage.app({ wait: 3000 }), pool, first, second };
  }
  const opened = (client: pg.PoolClient) => client.query('BEGIN');

  it('lets a holder read and write on other connections, before and after that transaction ends', async () => {
    const { locks, pool, first, second } = await setUp();
    await locks.withLock('key', async () => {
      await Promise.all([add(first, 1), ...times(3, (index) => add(pool, 1, 'bcd'[index]))]);
      await opened(second).then(() => add(second, 1, 'e'));
      await first.query('COMMIT');
      await add(pool, 1, 'f');
      await second.query('COMMIT');
    });
    expect(await Promise.all('abcdef'.split('').map((id) => stage.balance(id)))).toEqual([
      1, 1, 1, 1, 1, 1,
    ]);
  });

  it.each(['ROLLBACK', 'ROLLBACK TO early'])('claims again after %s', async (undo) => {
    const { locks, pool, first } = await setUp();
    await first.query('SAVEPOINT early');
    await locks.withLock('key', async () => {
      await read(first);
      await add(pool, 1, 'b');
      await first.query(undo);
      await add(pool, 1, 'b');
      await add(first, 1, 'c');
    });
    expect(await stage.balance('b')).toBe(2);
  });

  it('shuts an earlier holder out, though the transaction is rolled back', async () => {
    const { locks, pool, first } = await setUp();
    await stage.loseLock(locks, async () => {
      const balance = await read(pool);
      await stage.overtake('key', () => read(first).then(() => add(pool, 10)));
      await outside(() => first.query('ROLLBACK'));
      // A sweep that has yet to reach the earlier holder's row must leave the side row too.
      const { rows } = await stage.admin.query(
        `SELECT relname FROM pg_class WHERE relname LIKE 'sides%' AND relkind = 'r'`,
      );
      for (const { relname } of rows) {
        await stage.admin
          .query(`UPDATE with_lock.${relname} SET expires_at = now() WHERE fence > 1e12;
          SELECT with_lock.${relname.replace('sides', 'sweep')}(gen_random_uuid())`);
      }
      await failureOf(write(pool, balance + 1), LockLostError);
    });
    expect(await stage.balance()).toBe(10);
  });

  it.each([
    ['COMMIT', 'before'],
    ['COMMIT', 'beneath'],
    ['ROLLBACK', 'before'],
    ['ROLLBACK', 'beneath'],
  ])('after its %s, has the next holder wait for one that began %s the lock', async (end, when) => {
    const { locks, pool, first, second } = await setUp();
    if (when === 'before') await opened(second);
    await locks.withLock('key', async () => {
      await read(first);
      if (when === 'beneath') await opened(second);
      await add(second, 1);
    });
    await first.query(end);
    const impatient = locks.withLock('key', () => add(pool, 100), { wait: 0 });
    expect((await failureOf(impatient, LockLostError)).detail).toContain(
      `pid ${await backendOf(second)}.`,
    );
    const next = locks.withLock('key', () => add(pool, 10));
    await stage.untilBlocked();
    await second.query('COMMIT');
    await next;
    expect(await stage.balance()).toBe(11);
  });

  it("gives a holder no side connection once its claim's transaction has died unnoticed", async () => {
    const { locks, pool } = await setUp();
    const { proxy, url } = await stage.proxied();
    const cutOff = await stage.connect(stage.pool({ connectionString: url }));
    await opened(cutOff);
    await stage.loseLock(locks, async () => {
      await read(cutOff);
      const balance = await read(pool);
      const pid = await backendOf(cutOff);
      proxy.blackHole();
      await stage.admin.query('SELECT pg_terminate_backend($1)', [pid]);
      await stage.overtake('key', () => add(pool, 10));
      await failureOf(write(pool, balance + 1), LockLostError);
      proxy.heal();
    });
    expect(await stage.balance()).toBe(10);
  });
}
