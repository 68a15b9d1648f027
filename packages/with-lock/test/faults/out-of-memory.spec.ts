import { describe, expect, it } from '@jest/globals';
import { isFree, queued, sleep, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';

describe('a Redis that is out of memory', () => {
  const stage = new RedisStage(single);
  const makeRoom = () => stage.onPrimaries('CONFIG', 'SET', 'maxmemory', 0);

  async function fill() {
    stage.afterTest(makeRoom);
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory', 1);
  }

  it('grants nothing, says why, and grants again once it has room', async () => {
    const locks = await stage.app();
    await fill();
    const patient = locks.withLock('other', () => 'granted');
    expect(await unavailability(locks.tryAcquire('key'))).toContain('OOM');
    await makeRoom();
    expect(await patient).toBe('granted');
  });

  it('renews and releases, even after it has forgotten its scripts', async () => {
    const ttl = 1000;
    const [ours, theirs] = await stage.pair({ ttl });
    const held = await ours.acquire(['a', 'key']);
    const waiter = theirs.withLock('key', () => 'served');
    await queued(ours, 'key');
    await fill();
    await stage.onPrimaries('SCRIPT', 'FLUSH');
    await sleep(1.5 * ttl);
    await Promise.all([held.release(), unavailability(ours.tryAcquire('new'))]);
    expect([await ours.inspect('a'), await ours.inspect('key')]).toEqual([null, null]);
    await makeRoom();
    expect(await waiter).toBe('served');
  });

  it('keeps a minHold, and takes a forced release', async () => {
    const locks = await stage.app({ ttl: 600_000 });
    await locks.withLock('key', fill, { minHold: 60_000 });
    expect((await locks.inspect('key'))?.expiresIn).toEqual(expect.closeTo(60_000, -4));
    expect(await locks.forceRelease('key')).toBe(true);
    await makeRoom();
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it('frees every key of a batch whose grant was dropped just before it filled', async () => {
    await (await stage.app()).acquire('busy');
    const { locks, proxy } = await stage.proxiedApp({ ttl: 600_000, wait: 0 });
    const dropped = proxy.dropNextReply((request) => request.includes(`${stage.prefix}key`));
    const calls = Promise.allSettled([locks.acquire('busy'), locks.acquire('key')]);
    await dropped;
    proxy.refuse();
    await fill();
    proxy.heal();
    await calls;
    await makeRoom();
    expect(await locks.withLock('key', () => 'free', { wait: 5000 })).toBe('free');
  });
});
