import { startProxy, waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockCancelledError, LockLostError } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import {
  failureOf,
  isFree,
  SLACK,
  stopwatch,
  times,
  unavailability,
} from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, read, write } from '../support/fence-stage.js';

export function faults(stage: FenceStage): void {
  async function proxied() {
    const proxy = await startProxy(stage.postgres.port);
    stage.afterTest(() => proxy.stop());
    return { proxy, url: stage.urlWith({ port: String(proxy.port) }) };
  }

  it('runs no fenced work while PostgreSQL is down, and keeps its holders over a restart', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    await locks.withLock('held', async () => {
      await stage.postgres.halt();
      try {
        expect(await unavailability(locks.withLock('key', () => 'ran'))).toMatch(
          /PostgreSQL.*ECONNREFUSED/,
        );
        for (const options of [{ fenced: false }, { limit: 2 }, { mode: 'shared' as const }])
          expect(await locks.withLock('key', () => 'ran', options)).toBe('ran');
      } finally {
        await stage.postgres.resume();
      }
      await add(pool, 1);
    });
    await locks.withLock('key', () => add(pool, 1));
    expect(await stage.balance()).toBe(2);
  });

  it('refuses the holders of before a crash, and goes on', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    await stage.loseLock(locks, async () => {
      await stage.postgres.halt('SIGQUIT');
      await stage.postgres.resume();
      await failureOf(write(pool, 1), LockLostError);
    });
    await locks.withLock('key', () => add(pool, 10));
    expect(await stage.balance()).toBe(10);
  });

  it("runs no work while the database of an ORM's broken client is away", async () => {
    const [locks, { proxy, url }] = [await stage.app(), await proxied()];
    const client = new (fenced(pg).Client)(url);
    await client.connect();
    proxy.refuse();
    await new Promise((resolve) => client.on('error', resolve));
    await client.end();
    expect(await unavailability(locks.withLock('key', () => 'ran'))).toMatch(
      /could not ask PostgreSQL/,
    );
  });

  it('ends a call on time when PostgreSQL is silent, and frees its key', async () => {
    const [locks, { proxy, url }] = [await stage.app({ redisTimeout: 300 }), await proxied()];
    stage.pool({ connectionString: url });
    proxy.blackHole();
    const elapsed = stopwatch();
    expect(await unavailability(locks.withLock('key', () => 'ran', { wait: 100 }))).toMatch(
      /PostgreSQL did not answer/,
    );
    expect(elapsed()).toBeLessThan(400 + SLACK);
    await stage.until('key', 'free');
    proxy.heal();
  });

  it('tells the calls that queue behind a silent claim of the outage, and not that the key is busy', async () => {
    const [locks, { proxy, url }] = [await stage.app({ redisTimeout: 500 }), await proxied()];
    stage.pool({ connectionString: url });
    await locks.withLock('key', () => 1);
    proxy.blackHole();
    const calls = times(4, () =>
      locks.withLock('key', () => 'ran', { wait: 1300, onBusy: 'skip' }),
    );
    for (const cause of await Promise.all(calls.map(unavailability)))
      expect(cause).toMatch(/PostgreSQL/);
    proxy.heal();
  });

  it('follows the app to another server behind the same address, after one refusal', async () => {
    const [locks, { proxy, url }] = [await stage.app(), await proxied()];
    const pool = stage.pool({ connectionString: url });
    await locks.withLock('key', () => 1);
    const next = await stage.postgres.startReplica();
    stage.afterTest(() => next.stop());
    proxy.targetPort = next.port;
    await pool.query('SELECT pg_promote()');
    await failureOf(
      locks.withLock('key', () => add(pool, 1)),
      LockLostError,
    );
    await locks.withLock('key', () => add(pool, 10));
    expect([await read(pool), await stage.balance()]).toEqual([10, 0]);
  });

  it('claims again when the reply to a claim is lost', async () => {
    const [locks, { proxy, url }] = [await stage.app(), await proxied()];
    const pool = stage.pool({ connectionString: url });
    const dropped = proxy.dropNextReply((request) => request.includes('with_lock_claim'));
    await locks.withLock('key', () => add(pool, 1));
    await dropped;
    expect(await stage.balance()).toBe(1);
  });

  it('refuses a write that was slow on the network, though its holder has ended well', async () => {
    const [locks, { proxy, url }] = [await stage.app({ redisTimeout: 100 }), await proxied()];
    const pool = stage.pool({ connectionString: url });
    await waitFor(() => locks.withLock('key', () => add(pool, 0)), 'the connections to open');
    let refusal!: Promise<unknown>;
    await locks.withLock('key', async () => {
      proxy.delay(1500, 'requests');
      refusal = failureOf(write(pool, 1), LockLostError);
    });
    await stage.until('key', 'free');
    // As the claim of another process would, which reaches the server sooner.
    await stage.admin.query('UPDATE with_lock_fences SET holder = gen_random_uuid()');
    await refusal;
    proxy.heal();
    expect(await stage.balance()).toBe(0);
  });

  it('leaves a ticket good whose resume finds PostgreSQL away', async () => {
    const [locks, { proxy, url }] = [await stage.app(), await proxied()];
    stage.pool({ connectionString: url });
    const ticket = await (await locks.acquire('key')).detach(60_000);
    proxy.refuse();
    await unavailability(locks.resume(ticket));
    proxy.heal();
    expect(await locks.resume(ticket)).not.toBeNull();
  });

  it('cancels a call that waits for a transaction, by its signal or at shutdown', async () => {
    const [[locks, closing], pool] = [await stage.pair(), stage.pool()];
    await inTransaction(pool, async (client) => {
      await locks.withLock('key', () => add(client, 1));
      await failureOf(
        locks.withLock('key', () => 1, { signal: AbortSignal.timeout(50) }),
        LockCancelledError,
      );
      const cancelled = failureOf(
        closing.withLock('key', () => 1),
        LockCancelledError,
      );
      await stage.until('key', 'taken');
      await Promise.all([closing.close(), cancelled]);
    });
    await waitFor(() => isFree(locks, 'key'), 'the key to be free', 2000);
  });
}
