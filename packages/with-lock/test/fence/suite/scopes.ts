import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { failureOf, latch, sleep, times } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, outside, read, write } from '../support/fence-stage.js';

export function scopes(stage: FenceStage): void {
  it('lets a transaction in a scope take one key again and again', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    await locks.scope(() =>
      inTransaction(pool, async (client) => {
        for (let call = 0; call < 20; call++) await locks.withLock('key', () => add(client, 1));
      }),
    );
    expect(await stage.balance()).toBe(20);
  });

  it('checks a write that comes after the call, while the scope keeps its key', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const call = locks.scope(async () => {
      await locks.withLock('key', () => 1, { fenced: false });
      const balance = await locks.withLock('key', () => read(pool));
      await stage.overtake('key', () => add(pool, 10));
      await write(pool, balance + 1);
    });
    await failureOf(call, LockLostError);
    expect(await stage.balance()).toBe(10);
  });

  it('checks every kept key again after a rollback to a savepoint', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool())];
    const call = locks.scope(async () => {
      await client.query('BEGIN; SAVEPOINT early');
      for (const key of ['key', 'other']) await locks.withLock(key, () => add(client, 1));
      await client.query('ROLLBACK TO early');
      await stage.overtake();
      return write(client, 1).catch(({ keys }) => keys);
    });
    expect((await failureOf(call, LockLostError)).result).toEqual(['key']);
  });

  it('checks the writes that go with a ticket', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const ticket = await (await locks.acquire('key')).detach(60_000);
    const overwrite = () =>
      add(pool, 1)
        .then(() => stage.overtake())
        .then(() => add(pool, 100));
    await failureOf(locks.withTicket('key', ticket, overwrite), LockLostError);
    expect(await stage.balance()).toBe(1);
  });

  it('checks the writes that go with a handle or a ticket in a scope', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const resume = async () =>
      locks.resume(await outside(async () => (await locks.acquire('key')).detach(60_000)));
    for (const take of [() => locks.acquire('key'), resume]) {
      const call = locks.scope(async () => {
        const handle = await take();
        await add(pool, 1);
        await stage.overtake();
        await add(pool, 100).finally(() => handle!.release());
      });
      await failureOf(call, LockLostError);
    }
    expect(await stage.balance()).toBe(2);
  });

  it("does not let a later call read past an earlier one's transaction on another connection", async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const deposit = () =>
      inTransaction(pool, async (client) => {
        await locks.withLock('key', () => add(client, 1));
        await sleep(20);
      });
    await locks.scope(() => Promise.all([deposit(), deposit(), deposit()]));
    expect(await stage.balance()).toBe(3);
  });

  it("fails a call on another connection, and says why, if the earlier one's transaction waits for it", async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const call = locks.scope(() =>
      inTransaction(pool, async (client) => {
        await locks.withLock('key', () => add(client, 1));
        await locks.withLock('key', () => add(pool, 1), { wait: 0 });
      }),
    );
    await expect(call).rejects.toThrow(/an earlier call on "key" in the same scope has written/);
  });

  it("checks a statement against its transaction's lock when it comes from another async context", async () => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool())];
    await stage.loseLock(locks, async () => {
      await client.query('BEGIN');
      await stage.overtake();
      await failureOf(
        outside(() => write(client, 1)),
        LockLostError,
      );
    });
  });

  it("lets a listener's transaction take the key that it first read beneath", async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const hasRead = latch();
    let listener!: Promise<unknown>;
    const emitter = locks.withLock('key', async () => {
      listener = locks.scope(() =>
        inTransaction(pool, async (client) => {
          await read(client, 'b');
          hasRead.open();
          await emitter;
          await locks.withLock('key', () => add(client, 1), { wait: 0 });
        }),
      );
      await hasRead.opened;
      await add(pool, 10);
    });
    await emitter;
    await listener;
    expect(await stage.balance()).toBe(11);
  });

  it('lets the transactions of one scope each take a key, and go on side by side', async () => {
    const [locks, pool] = [await stage.app({ wait: 2000 }), stage.pool()];
    const clients = [await stage.connect(pool), await stage.connect(pool)];
    await locks.scope(async () => {
      for (const client of clients) await client.query('BEGIN');
      for (const [at, id] of ['a', 'b'].entries())
        await locks.withLock(id, () => add(clients[at]!, 1, id));
      for (const [at, id] of ['c', 'd'].entries()) await add(clients[at]!, 1, id);
      for (const client of clients) await client.query('COMMIT');
    });
    expect(await Promise.all(['a', 'b', 'c', 'd'].map((id) => stage.balance(id)))).toEqual([
      1, 1, 1, 1,
    ]);
  });

  it('allows a side connection for a list of 1,000 keys, and refuses one for too many more', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const list = (name: string) => times(1000, (index) => `${name}:${index}`);
    const call = locks.scope(() =>
      inTransaction(pool, async (client) => {
        await locks.withLock(list('first'), () => add(client, 1).then(() => add(pool, 1, 'b')));
        await locks.withLock(list('second'), () => add(client, 1).then(() => add(pool, 1, 'b')));
      }),
    );
    await expect(call).rejects.toThrow(/so many keys/);
    expect(await stage.balance('b')).toBe(1);
  });
}
