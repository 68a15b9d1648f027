import { waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { LockError } from 'nestjs-with-lock';
import { fenceFrom, isFree } from '../support/observe.js';
import { sleep, times, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { cluster } from '../support/topologies.js';
import { expectLocksToSurvive, GRACE } from './suite/data-loss.js';

const stage = new RedisStage(() => cluster({ password: 'a-secret', replicas: 0 }));

/** A key that is not on the primary of the key `'key'`, and sorts after it. */
async function keyElsewhere(): Promise<string> {
  const primary = await stage.primaryOf('key');
  for (let number = 0; ; number++) {
    if ((await stage.primaryOf(`other:${number}`)) !== primary) return `other:${number}`;
  }
}

describe('a slot that migrates', () => {
  const migrate = (firstKey: string, during?: () => Promise<void>) =>
    stage.topology.set.migrateSlot(stage.prefix + firstKey, during);

  it('loses no lock, whether its key has moved yet or not', async () => {
    const ttl = 1200;
    const [ours, theirs] = await stage.pair({ ttl });
    const held = await ours.acquire(['{s}moved', '{s}stays']);
    let released = false;
    const waiter = theirs.withLock('{s}moved', ({ fence }) => ({ fence, released }), {
      wait: Infinity,
    });
    await migrate('{s}moved', () => sleep(1.2 * ttl));
    released = true;
    await held.release();
    expect((await waiter).released).toBe(true);
    expect((await waiter).fence).toBeGreaterThan(held.fenceOf('{s}moved'));
  });

  it('takes releases meanwhile, and keeps a minHold', async () => {
    const locks = await stage.app({ ttl: 600_000 });
    const held = await Promise.all([
      locks.acquire(['{t}moved', '{t}stays']),
      locks.acquire('{t}reserved', { minHold: 60_000 }),
    ]);
    await migrate('{t}moved', async () => {
      await Promise.all(held.map((handle) => handle.release()));
    });
    expect(await isFree(locks, ['{t}moved', '{t}stays'])).toBe(true);
    expect((await locks.inspect('{t}reserved'))?.expiresIn).toBeLessThan(61_000);
    expect(stage.logs).toEqual([]);
  });

  it("keeps no new app from the node's other slots, though it is the slot of the member list", async () => {
    await stage.app();
    const [list] = (await (await stage.primaryOf('key')).call('KEYS', `${stage.prefix}*roll`)) as [
      string,
    ];
    await stage.topology.set.migrateSlot(list, async () => {
      expect(await isFree(await stage.app(), 'key')).toBe(true);
    });
  });

  it('delays a grant until it has moved, and begins no grace', async () => {
    const locks = await stage.app({ restartGrace: 600_000 });
    const before = await fenceFrom(locks, 'key');
    let call: Promise<number> | undefined;
    await migrate('key', async () => {
      call = fenceFrom(locks, 'key');
      await sleep(200);
    });
    expect(await call).toBeGreaterThan(before);
    expect(stage.logs).toEqual([]);
  });
});

describe('a node that is away', () => {
  it('stops only the calls for its own keys, and leaves no key of a list held', async () => {
    const other = await keyElsewhere();
    const { locks, proxy } = await stage.proxiedApp({ redisTimeout: 600, ttl: 600_000 });
    proxy.blackHole();
    await unavailability(locks.tryAcquire(['key', other]));
    expect(await isFree(locks, other)).toBe(true);
  });

  it('does not make a list ask again and again for its busy key on another node', async () => {
    const other = await keyElsewhere();
    await (await stage.app()).acquire(other);
    const { locks, proxy } = await stage.proxiedApp({ redisTimeout: 1000 });
    proxy.blackHole();
    const call = () =>
      expect(locks.acquire(['key', other], { wait: 0 })).rejects.toThrow(LockError);
    expect(await stage.scriptsDuring(call)).toBeLessThan(10);
  });

  it('has its subscriber move to another node', async () => {
    const { proxies } = await stage.proxiedApp();
    const subscribedAt = async () => {
      const channels = await stage.onPrimaries('PUBSUB', 'CHANNELS', `${stage.prefix}*`);
      return (await stage.topology.primaries()).filter((_, node) => String(channels[node]));
    };
    const [first] = await subscribedAt();
    proxies.proxyOf(first!).refuse();
    await waitFor(async () => (await subscribedAt()).some((node) => node !== first), 'the move');
    expect(await subscribedAt()).toHaveLength(1);
  });
});

describe('settings', () => {
  it('keeps all keys in one slot when the prefix has a hash tag', async () => {
    const [ours, theirs] = await stage.pair({ prefix: '{locks}:' });
    await ours.acquire(times(20, (index) => `{${index}}`));
    expect(await isFree(theirs, '{7}')).toBe(false);
    const keys = (await stage.onPrimaries('KEYS', '{locks}:*')) as string[][];
    expect(keys.map(({ length }) => length).filter(Boolean)).toEqual([23]);
  });

  it('takes passwords from the startup nodes, as ioredis does', async () => {
    const nodes = stage.topology.servers.map(({ url }) => url);
    const redis = stage.client({ nodes });
    expect(await redis.set('data', 'value')).toBe('OK');
    expect(await isFree(await stage.app({ redis }), 'key')).toBe(true);
  });

  it('refuses at boot a prefix whose brace opens no hash tag', async () => {
    await expect(stage.app({ prefix: 'lock{' })).rejects.toThrow(/prefix/);
  });

  it('says what to pass when it is given one node as a single Redis', async () => {
    const locks = await stage.app({ redis: (await stage.primaryOf('key')).url });
    expect(await unavailability(locks.tryAcquire('key'))).toContain('Cluster instance');
  });
});

describe('a node that restarts empty', () => {
  async function restartNodeOfKey() {
    await (await stage.primaryOf('key')).restart();
    await stage.topology.set.whole();
  }

  it('leaves every kind of holder its lock', () =>
    expectLocksToSurvive(stage, { restartGrace: 6000 }, restartNodeOfKey));

  it('grants nothing in a slot that it was given just before', async () => {
    const locks = await stage.app({ ttl: 600_000, redisTimeout: 10_000 });
    const held = await locks.acquire('key');
    await stage.topology.set.migrateSlot(`${stage.prefix}key`);
    await restartNodeOfKey();
    await stage.until('key', 'taken');
    await held.release();
    expect(await unavailability(locks.tryAcquire('key'))).toMatch(GRACE);
  });

  it('stops no grant on the other nodes', async () => {
    const other = await keyElsewhere();
    const locks = await stage.app({ ttl: 600_000, redisTimeout: 10_000 });
    await restartNodeOfKey();
    expect(await unavailability(locks.tryAcquire('key'))).toMatch(GRACE);
    expect(await isFree(locks, other)).toBe(true);
  });
});
