import { describe, expect, it, jest } from '@jest/globals';
import { Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { startRedis } from '@app/dev-servers';
import fc from 'fast-check';
import {
  currentLock,
  LockBusyError,
  LockLostError,
  LockUnavailableError,
  OnOneInstance,
  RedisLockModule,
  type RedisLockService,
  type RedisLockStoreOptions,
} from 'nestjs-with-lock';
import { LOCK_STORE, MemoryLockStore, withTestLocks } from 'nestjs-with-lock/testing';
import { MemoryKeys, type MemoryLease } from '../../src/testing/memory-keys.js';
import { boot, bootInMemory, bootOnRedis, failureOf, forTest, nothing } from './support/apps.js';
import { advance, useFakeTimers } from './support/fake-timers.js';
import { Wallet } from './support/wallet.js';

async function balanceAfterTenEarnsEach(...wallets: Wallet[]) {
  const account = { balance: 0 };
  const earns = wallets.flatMap((wallet) =>
    Array.from({ length: 10 }, () => wallet.earn('ann', account)),
  );
  await Promise.all(earns);
  return account.balance;
}

async function walletOfApp(store?: MemoryLockStore) {
  return (await bootInMemory({ store }, { providers: [Wallet] })).app.get(Wallet);
}

describe('RedisLockTestingModule', () => {
  it('makes two apps that share a store exclude each other', async () => {
    const store = new MemoryLockStore();
    const wallets = [await walletOfApp(store), await walletOfApp(store)];
    expect(await balanceAfterTenEarnsEach(...wallets)).toBe(20);
  });

  it('leaves apps with stores of their own apart', async () => {
    const wallets = [await walletOfApp(), await walletOfApp()];
    expect(await balanceAfterTenEarnsEach(...wallets)).toBeLessThan(20);
  });

  it('checks options as the real module does', async () => {
    await expect(bootInMemory({ ttl: -1 })).rejects.toThrow('option ttl');
  });
});

describe('withTestLocks', () => {
  it('locks an object that was made with new', async () => {
    expect(await balanceAfterTenEarnsEach(withTestLocks(new Wallet()))).toBe(10);
  });

  it('makes objects and apps on one store exclude each other', async () => {
    const store = new MemoryLockStore();
    const objects = [withTestLocks(new Wallet(), store), withTestLocks(new Wallet(), store)];
    expect(await balanceAfterTenEarnsEach(...objects, await walletOfApp(store))).toBe(30);
  });

  it('lets a reentrant holder call another object on its store', async () => {
    const store = new MemoryLockStore();
    const inner = withTestLocks(new Wallet(), store);
    const account = { balance: 0 };
    await withTestLocks(new Wallet(), store).during('ann', () => inner.earn('ann', account));
    expect(account.balance).toBe(1);
  });

  it('leaves no timer that would keep the process alive after runs with @OnOneInstance', async () => {
    class Jobs {
      @OnOneInstance()
      async nightly(): Promise<string | undefined> {
        return currentLock().keys[0];
      }
    }
    useFakeTimers();
    const jobs = withTestLocks(new Jobs());
    const runs = [...(await Promise.all([jobs.nightly(), jobs.nightly()])), await jobs.nightly()];
    expect(runs).toEqual(['Jobs.nightly', 'Jobs.nightly', 'Jobs.nightly']);
    expect(jest.getTimerCount()).toBe(0);
  });

  it('is named, with the other helpers, by an object that has no module', async () => {
    const account = { balance: 0 };
    await expect(new Wallet().earn('ann', account)).rejects.toThrow(
      /Wallet\.earn.*RedisLockTestingModule.*withTestLocks.*MemoryLockStore.*LOCK_STORE/,
    );
    expect(account.balance).toBe(0);
  });
});

it('an app whose LOCK_STORE is overridden opens no connection', async () => {
  const redis = await forTest(startRedis());
  const connections = async () =>
    Number(/total_connections_received:(\d+)/.exec(String(await redis.call('INFO')))![1]);
  @Module({ imports: [RedisLockModule.forRoot({ redis: redis.url })], providers: [Wallet] })
  class AppModule {}
  const builder = () => Test.createTestingModule({ imports: [AppModule] });
  const before = await connections();

  const { app } = await boot(
    builder().overrideProvider(LOCK_STORE).useValue(new MemoryLockStore()),
  );
  expect(await balanceAfterTenEarnsEach(app.get(Wallet))).toBe(10);
  // Each count is a connection itself.
  expect(await connections()).toBe(before + 1);

  await boot(builder());
  expect(await connections()).toBeGreaterThan(before + 2);
});

describe('the option store', () => {
  const bootWith = (useFactory: () => RedisLockStoreOptions) =>
    boot(
      Test.createTestingModule({
        imports: [RedisLockModule.forRootAsync({ useFactory })],
        providers: [Wallet],
      }),
    );

  it('gives an app locks with no Redis, and the boot warns of their reach', async () => {
    const { app, logs } = await bootWith(() => ({
      redis: undefined,
      store: new MemoryLockStore(),
    }));
    expect(await balanceAfterTenEarnsEach(app.get(Wallet))).toBe(10);
    expect(logs).toEqual([expect.stringMatching(/^warn .*reach no other process/)]);
  });

  it.each<[object, RegExp]>([
    [{ redis: 'redis://127.0.0.1:1', store: new MemoryLockStore() }, /redis and store don't go/],
    [{ store: 'memory' }, /store must be a store such as new MemoryLockStore/],
    [{ store: MemoryLockStore }, /store must be a store/],
    [{ store: undefined }, /option redis/],
  ])('stops the boot if it is given as %j', (options, message) =>
    expect(bootWith(() => options as RedisLockStoreOptions)).rejects.toThrow(message),
  );
});

describe('lose', () => {
  it('aborts the signal at once, and the call rejects with its result', async () => {
    const store = new MemoryLockStore();
    const call = withTestLocks(new Wallet(), store).during('ann', () => {
      const { signal } = currentLock();
      return [signal.aborted, store.lose('balance:ann'), signal.aborted];
    });
    await expect(call).rejects.toMatchObject({ code: 'LOCK_LOST', result: [false, true, true] });
  });

  it('lets a waiter of another app in', async () => {
    const { store, locks } = await bootInMemory();
    const held = await locks.acquire('key');
    const waiter = (await bootInMemory({ store })).locks.withLock('key', ({ fence }) => fence);
    store.lose('key');
    expect(await waiter).toBeGreaterThan(held.fence);
  });

  it('gives false for a key that nobody holds', () => {
    expect(new MemoryLockStore().lose('key')).toBe(false);
  });
});

describe('setAvailable', () => {
  it('fails calls with no time passing, until the store is back', async () => {
    const { store, locks } = await bootInMemory({ wait: Infinity });
    useFakeTimers();
    store.setAvailable(false);
    const calls = ['a', 'a', ['a', 'b']].map((keys) => failureOf(locks.withLock(keys, nothing)));
    for (const error of await Promise.all([...calls, failureOf(locks.inspect('a'))])) {
      expect(error).toBeInstanceOf(LockUnavailableError);
    }
    store.setAvailable(true);
    expect(await locks.withLock(['a', 'b'], () => 'ran')).toBe('ran');
  });

  it("fails a call that waits behind another app's holder", async () => {
    const { store, locks } = await bootInMemory();
    const other = await bootInMemory({ store });
    useFakeTimers();
    await locks.acquire('key');
    const waiter = failureOf(other.locks.withLock('key', nothing));
    await advance(0);
    store.setAvailable(false);
    expect(await waiter).toBeInstanceOf(LockUnavailableError);
  });

  it('gives each call of a single flight its own onUnavailable, or else the error', async () => {
    const { store, locks } = await bootInMemory();
    const call = (options: object) =>
      locks.withLock('key', nothing, { singleFlight: true, name: 'report', ...options });
    store.setAvailable(false);
    const calls = [call({ onUnavailable: 'skip' }), call({ onUnavailable: () => 'own' }), call({})];
    expect(await Promise.allSettled(calls)).toMatchObject([
      { status: 'fulfilled', value: undefined },
      { value: 'own' },
      { reason: expect.any(LockUnavailableError) },
    ]);
  });

  it('costs a holder its lock only if the outage outlasts the lease', async () => {
    const { store, locks } = await bootInMemory({ ttl: 1000 });
    useFakeTimers();
    const { signal } = await locks.acquire('key');
    store.setAvailable(false);
    await advance(800);
    store.setAvailable(true);
    await advance(5000);
    expect(signal.aborted).toBe(false);
    store.setAvailable(false);
    await advance(1000);
    expect(signal.reason).toBeInstanceOf(LockLostError);
  });
});

describe('under fake timers', () => {
  it('calls take turns without the clock being advanced', async () => {
    const store = new MemoryLockStore();
    const wallets = [await walletOfApp(store), withTestLocks(new Wallet(), store)];
    useFakeTimers();
    expect(await balanceAfterTenEarnsEach(...wallets)).toBe(20);
  });

  it('a wait ends when the clock says so, and the lease renews itself', async () => {
    const { store, locks } = await bootInMemory();
    const other = await bootInMemory({ store, wait: 30_000 });
    useFakeTimers();
    const { signal } = await locks.acquire('key');
    let error: unknown;
    other.locks.withLock('key', nothing).catch((thrown: unknown) => (error = thrown));
    await advance(29_999);
    expect(error).toBeUndefined();
    await advance(1);
    expect(error).toBeInstanceOf(LockBusyError);
    expect(signal.aborted).toBe(false);
  });

  it('an app still closes when real timers came back under a held lock', async () => {
    const { app, locks } = await bootInMemory({ ttl: 10, shutdownTimeout: 20 });
    jest.useFakeTimers();
    const { signal } = await locks.acquire('key');
    jest.useRealTimers();
    await app.close();
    expect(signal.aborted).toBe(true);
  });

  it('keys whose minHold is over do not pile up, though nobody asks for them again', () => {
    useFakeTimers();
    const data = new MemoryKeys();
    for (let tick = 0; tick < 3000; tick++) {
      data.grant(`job@${tick}`, { expiresAt: performance.now() + 10 } as MemoryLease);
      jest.advanceTimersByTime(1);
    }
    expect(data.keys().length).toBeLessThan(1001);
    expect(data.keys()).toContain('job@2995');
  });

  it('minHold and maxHold follow the clock', async () => {
    const { locks } = await bootInMemory();
    useFakeTimers();
    await locks.withLock('reserved', nothing, { minHold: 2000 });
    const { signal } = await locks.acquire('bounded', { maxHold: 2000 });
    await advance(1999);
    expect([await locks.tryAcquire('reserved'), signal.aborted]).toEqual([null, false]);
    await advance(1);
    expect([await locks.inspect('reserved'), signal.aborted]).toEqual([null, true]);
  });
});

it("fences are as large as those of Redis, and rise from one test's store to the next", async () => {
  const start = Date.now() * 1000;
  useFakeTimers();
  const first = await withTestLocks(new Wallet()).earn('ann', { balance: 0 });
  const second = await withTestLocks(new Wallet()).earn('ann', { balance: 0 });
  expect(first.fence).toBeGreaterThanOrEqual(start);
  expect(second.fence).toBeGreaterThan(first.fence);
});

it('list matches a glob as Redis does', async () => {
  const redis = await forTest(startRedis());
  const inMemory = (await bootInMemory()).locks;
  const onRedis = (await bootOnRedis({ redis: redis.url })).locks;
  const characters = ['a', 'b', 'c', '-', '^', '[', ']', '\\', '*', '?', '.', '\n'];
  const keys = [...characters, 'é', 'aé', 'ab', 'abc', 'a-c', 'a]', 'a\\'];
  await Promise.all([inMemory.acquire(keys), onRedis.acquire(keys)]);
  const listed = async (locks: RedisLockService, pattern: string) => {
    const found = [];
    for await (const { key } of locks.list(pattern)) found.push(key);
    return found.sort();
  };
  const unit = fc.constantFrom(...characters, '[', '-', '*', '?');
  await fc.assert(
    fc.asyncProperty(fc.string({ unit, minLength: 1, maxLength: 6 }), async (pattern) => {
      expect(await listed(inMemory, pattern)).toEqual(await listed(onRedis, pattern));
    }),
    { seed: 6, numRuns: 500, examples: [['[c-a]'], ['[a-]'], ['[^]'], ['??'], ['é'], ['[ab']] },
  );
});
