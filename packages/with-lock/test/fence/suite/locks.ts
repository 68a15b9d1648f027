import { expect, it } from '@jest/globals';
import { LockLostError, OnOneInstance, WithLock } from 'nestjs-with-lock';
import { defer, lastValueFrom, Observable } from 'rxjs';
import { abortOf, failureOf, fenceFrom, latch, times } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, outside, read, write } from '../support/fence-stage.js';

const ODD_KEY = `'"\\$1$$;--é\0`;
const UUID = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11';

export function locks(stage: FenceStage): void {
  it('aborts the signal at a refusal, and rejects the call though the work swallows the error', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const call = locks.withLock('key', async ({ signal }) => {
      await stage.overtake();
      expect(signal.aborted).toBe(false);
      await write(pool, 1).catch(() => undefined);
      return signal.aborted;
    });
    const { detail, result } = await failureOf(call, LockLostError);
    expect([detail, result]).toEqual([expect.stringMatching(/PostgreSQL refused/), true]);
  });

  it("with onLost: 'return', gives the result of a write that committed, and the error of one that did not", async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const run = (work: () => Promise<unknown>) => locks.withLock('key', work, { onLost: 'return' });
    await run(() =>
      read(pool)
        .then(() => locks.forceRelease('key'))
        .then(() => write(pool, 1)),
    );
    await failureOf(
      run(() => stage.overtake().then(() => write(pool, 2))),
      LockLostError,
    );
    expect(await stage.balance()).toBe(1);
  });

  it.each<[string, string | string[], string]>([
    ['one key of a list', ['a', 'b', 'c'], 'b'],
    ['a key in another spelling', UUID, UUID.toLowerCase()],
    ['a key with quotes and a NUL', ODD_KEY, ODD_KEY],
  ])('refuses a holder that has lost %s', async (_, keys, lost) => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const call = locks.withLock(keys, async () => {
      await write(pool, 1);
      await stage.overtake(lost);
      await write(pool, 2);
    });
    await failureOf(call, LockLostError);
    expect(await stage.balance()).toBe(1);
  });

  it.each([{}, { fenced: false }, { limit: 2 }])(
    'checks the outer lock beneath an inner one with %j',
    async (options) => {
      const [locks, pool] = [await stage.app(), stage.pool()];
      await stage.loseLock(locks, async () => {
        await stage.overtake();
        await failureOf(
          locks.withLock('inner', () => write(pool, 1), options),
          LockLostError,
        );
      });
      expect(await stage.balance()).toBe(0);
    },
  );

  it('does not lose the outer lock with an inner one', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    await locks.withLock('outer', async () => {
      await stage.loseLock(locks, () =>
        stage.overtake().then(() => failureOf(write(pool, 1), LockLostError)),
      );
      await write(pool, 2);
    });
    expect(await stage.balance()).toBe(2);
  });

  it("lets a reentrant call use its caller's open transaction or a side connection, and refuses both together", async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const call = locks.withLock(
      'key',
      async () => {
        await inTransaction(pool, async (client) => {
          await add(client, 1);
          await locks.withLock('key', () => add(pool, 1, 'b').then(() => add(client, 1)));
        });
        await stage.overtake();
        await locks.withLock('key', () => add(pool, 1));
      },
      { reentrant: true },
    );
    await failureOf(call, LockLostError);
    expect([await stage.balance('a'), await stage.balance('b')]).toEqual([2, 1]);
  });

  it('checks the work of a decorated method, a lazy query and an Observable too', async () => {
    const pool = stage.pool();
    const overwrite = () => stage.overtake().then(() => write(pool, 1));
    class Wallets {
      @WithLock('key')
      lazily(): Promise<unknown> {
        // oxlint-disable-next-line no-thenable
        return { then: (...handlers: []) => overwrite().then(...handlers) } as Promise<unknown>;
      }

      @WithLock('key')
      stream(): Observable<unknown> {
        return defer(overwrite);
      }
    }
    const wallets = (await stage.app()).bind(new Wallets());
    await failureOf(wallets.lazily(), LockLostError);
    await failureOf(lastValueFrom(wallets.stream()), LockLostError);
    expect(await stage.balance()).toBe(0);
  });

  it('refuses a deposed leader, and admits its next term', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const secondTerm = latch();
    let terms = 0;
    const leadership = locks.lead('key', async ({ signal }) => {
      if (++terms === 1) await stage.overtake();
      await add(pool, terms);
      secondTerm.open();
      await abortOf(signal);
    });
    await secondTerm.opened;
    await leadership.stop();
    expect(await stage.balance()).toBe(2);
  });

  it('refuses a method with @OnOneInstance whose process has been deposed', async () => {
    const pool = stage.pool();
    class Jobs {
      @OnOneInstance('key')
      async sweep(): Promise<void> {
        await add(pool, 1);
        await stage.overtake();
        await add(pool, 100);
      }
    }
    await failureOf((await stage.app()).bind(new Jobs()).sweep(), LockLostError);
    expect(await stage.balance()).toBe(1);
  });

  it('does not let a holder that knows of its loss make its first claim', async () => {
    const [locks, pool] = [await stage.app(), stage.pool({}, { table: 'untouched' })];
    await stage.loseLock(locks, async () => {
      await locks.forceRelease('key');
      expect(await read(pool)).toBe(0);
      await failureOf(write(pool, 1), LockLostError);
    });
    expect(await stage.rows('with_lock.untouched')).toBe(0);
  });

  it.each([{ mode: 'shared' as const }, { limit: 20 }])(
    'lets holders with %j write side by side',
    async (options) => {
      const [apps, pool] = [await stage.pair(), stage.pool()];
      const allIn = latch();
      let entered = 0;
      const work = async () => {
        if (++entered === 20) allIn.open();
        await allIn.opened;
        await pool.query(`UPDATE wallets SET balance = balance + 1`);
      };
      await Promise.all(
        times(20, (index) =>
          apps[index % 2]!.withLock('key', work, {
            ...options,
            maxHold: index > 9 ? 20_000 : undefined,
          }),
        ),
      );
      await apps[0].withLock('key', () => add(pool, 1));
      expect(await stage.balance()).toBe(21);
    },
  );

  it('admits a holder whose fence has fallen below the last, and refuses the one with the higher fence', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const primary = await stage.primaryOf('key');
    const anHourAhead = (await fenceFrom(locks, 'key')) + 3_600_000_000;
    await primary.call('HSET', `${stage.prefix}\0state`, '\0fence', anHourAhead);
    const call = locks.withLock('key', async ({ fence }) => {
      await read(pool);
      await primary.call('FLUSHALL');
      const lower = await outside(async () =>
        (await stage.app()).withLock('key', async (lock) => (await add(pool, 10), lock.fence)),
      );
      await write(pool, 1).catch(() => undefined);
      return lower < fence;
    });
    expect((await failureOf(call, LockLostError)).result).toBe(true);
    expect(await stage.balance()).toBe(10);
  });
}
