import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockLostError, OnOneInstance } from 'nestjs-with-lock';
import { failureOf, sleep } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import {
  add,
  backendOf,
  inTransaction,
  outside,
  read,
  ROUTES,
  write,
} from '../support/fence-stage.js';

export function faults(stage: FenceStage): void {
  async function crash() {
    await stage.postgres.halt('SIGQUIT');
    await stage.postgres.resume();
  }

  it('runs work while PostgreSQL is down, whose statements fail as on plain pg', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    await locks.withLock('held', async () => {
      await read(pool);
      await stage.postgres.halt();
      try {
        expect(await locks.withLock('key', () => 'ran')).toBe('ran');
        const call = locks.withLock('key', () => add(pool, 100), {
          onUnavailable: () => 'skipped',
        });
        await expect(call).rejects.toMatchObject({ code: 'ECONNREFUSED' });
      } finally {
        await stage.postgres.resume();
      }
      await add(pool, 1);
    });
    expect(await stage.balance()).toBe(1);
  });

  it.each([true, false])(
    "refuses a stale holder after a crash has taken its successor's row (it had claimed: %s)",
    async (hasClaimed) => {
      const [locks, pool] = [await stage.app(), stage.pool()];
      await stage.loseLock(locks, async () => {
        if (hasClaimed) await read(pool);
        await stage.overtake('key', () => add(pool, 10));
        await crash();
        await failureOf(add(pool, 1), LockLostError);
      });
      expect(await stage.balance()).toBe(10);
    },
  );

  it.each(ROUTES)('runs a job again after a crash between two runs, %s', async (route) => {
    const pool = stage.pool({ connectionString: stage.url(route) });
    class Jobs {
      @OnOneInstance('key')
      async fill(balance: number): Promise<void> {
        await inTransaction(pool, (client) => write(client, balance));
      }
    }
    const jobs = (await stage.app()).bind(new Jobs());
    await jobs.fill(1);
    await crash();
    await jobs.fill(2);
    expect(await stage.balance()).toBe(2);
  });

  it('follows the app to another server behind the same address', async () => {
    const [locks, { proxy, url }] = [await stage.app(), await stage.proxied()];
    const next = await stage.postgres.startReplica();
    stage.afterTest(() => next.stop());
    await locks.withLock('key', async () => {
      await read(stage.pool({ connectionString: url }));
      proxy.targetPort = next.port;
      const pool = stage.pool({ connectionString: url });
      await outside(() => pool.query('SELECT pg_promote()'));
      await add(pool, 10);
      expect([await read(pool), await stage.balance()]).toEqual([10, 0]);
    });
  });

  it('claims again when the reply to a claim is lost', async () => {
    const [locks, { proxy, url }] = [await stage.app(), await stage.proxied()];
    const pool = stage.pool({ connectionString: url });
    await locks.withLock('key', async () => {
      void proxy.dropNextReply((request) => request.includes('first claim'));
      await expect(read(pool)).rejects.toThrow(/terminated|ECONNRESET/);
      await add(pool, 1);
    });
    expect(await stage.balance()).toBe(1);
  });

  it("gives the server's own error if it ends a connection whose claim waits", async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const [open, waiting] = [await stage.connect(pool), await stage.connect(pool)];
    const pid = await backendOf(waiting);
    await open.query('BEGIN');
    await locks.withLock('key', () => read(open));
    const failure = expect(locks.withLock('key', () => read(waiting))).rejects.toMatchObject({
      code: '57P01',
    });
    await stage.untilBlocked();
    await stage.admin.query('SELECT pg_terminate_backend($1)', [pid]);
    await failure;
  });

  it('refuses a write that was slow on the network, though its holder has ended well', async () => {
    const [locks, { proxy, url }] = [await stage.app({ redisTimeout: 100 }), await stage.proxied()];
    const pool = stage.pool({ connectionString: url });
    let refusal!: Promise<unknown>;
    const slowWrite = async () => {
      await read(pool);
      proxy.delay(60_000, 'requests');
      refusal = failureOf(write(pool, 1), LockLostError);
    };
    // With so short a redisTimeout, its release may be unconfirmed, but its work has ended well.
    await locks.withLock('key', slowWrite);
    await (await stage.app()).withLock('key', () => add(stage.pool(), 10));
    proxy.heal();
    await refusal;
    expect(await stage.balance()).toBe(10);
  });

  it('needs Redis for no statement, unless the table may have lost a row', async () => {
    const [{ locks, proxy }, pool] = [
      await stage.proxiedApp(),
      stage.pool({}, { table: 'unasked' }),
    ];
    await locks.withLock('key', () => read(pool));
    await locks.withLock('other', async () => {
      proxy.blackHole();
      await add(pool, 1);
      await stage.admin.query('DELETE FROM with_lock.unasked');
      const deposit = add(pool, 1);
      await waitFor(() => stage.rows('with_lock.unasked'), 'the row to be claimed again');
      await sleep(100);
      expect(await stage.balance()).toBe(1);
      proxy.heal();
      await deposit;
    });
    expect(await stage.balance()).toBe(2);
  });
}
