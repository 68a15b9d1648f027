import { openDirectory, waitFor } from '@app/dev-servers';
import { describe, expect, it, jest } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import type { RedisSession } from '../../src/redis/redis-store.js';
import { failureOf, isFree, SLACK } from '../support/observe.js';
import { blockEventLoop, sleep, stopwatch, times, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';
import { expectLocksToSurvive, GRACE } from './suite/data-loss.js';

describe('a Redis that restarts empty', () => {
  const stage = new RedisStage(single);
  const restart = () => stage.topology.server.restart();

  function leaveTests() {
    const replaced = jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: undefined });
    stage.afterTest(() => replaced.restore());
  }

  /** Whether a holder that can't be reached still trusts its lock when a rival enters. */
  async function overlapAfterRestart(ttl: number, restartGrace: number) {
    const rival = await stage.app({ ttl, restartGrace, wait: Infinity });
    const { locks, proxy } = await stage.proxiedApp({ ttl, restartGrace });
    const { signal, fence } = await locks.acquire('key');
    proxy.refuse();
    await restart();
    return rival.withLock('key', (lock) => {
      expect(lock.fence).toBeGreaterThan(fence);
      return !signal.aborted;
    });
  }

  it('lets nobody in until a holder that was cut off knows of its loss', async () => {
    expect(await overlapAfterRestart(2000, 3000)).toBe(false);
  });

  it('lets a second holder in when restartGrace is 0', async () => {
    expect(await overlapAfterRestart(60_000, 0)).toBe(true);
  });

  it('tells a holder that was cut off first, though its ttl is far longer than the grace', async () => {
    expect(await overlapAfterRestart(60_000, 2000)).toBe(false);
  });

  it('leaves every kind of holder its lock', () =>
    expectLocksToSurvive(stage, { ttl: 3000 }, restart));

  it('lets a call end well whose work ended while Redis was away', async () => {
    const locks = await stage.app({ redisTimeout: 10_000 });
    const held = await locks.acquire('key');
    await stage.topology.server.kill();
    await waitFor(() => stage.logsLike(/unreachable/).length > 0, 'the app to notice');
    await Promise.all([held.release(), restart()]);
    expect(stage.logsLike(/lost the lock|unconfirmed/)).toEqual([]);
  });

  it('lets such a call end well though its release is held back after Redis has returned', async () => {
    const locks = await stage.app({ redisTimeout: 10_000 });
    const held = await locks.acquire('key');
    // A lease that is younger than the shortest grace is safe in any case.
    await sleep(1000);
    await stage.topology.server.kill();
    await waitFor(() => stage.logsLike(/unreachable/).length > 0, 'the app to notice');
    // A Cluster that has just restarted does this by chance, with CLUSTERDOWN.
    const { releases } = (locks['engine'].runtime.store as RedisSession)['leases'];
    const delay = jest
      .spyOn(releases, 'delayOn')
      .mockReturnValue({ cause: new Error(), lasts: false });
    const comeBack = async () => {
      await restart();
      await waitFor(() => stage.logsLike(/grants no others/).length > 0, 'the grace');
      await sleep(300);
      delay.mockRestore();
    };
    await Promise.all([held.release(), comeBack()]);
    expect(stage.logsLike(/lost the lock|unconfirmed/)).toEqual([]);
  });

  it('tells a holder that it lost if an app without a grace has had its key meanwhile', async () => {
    const { locks, proxy } = await stage.proxiedApp({ ttl: 60_000 });
    const held = await locks.acquire('key');
    proxy.refuse();
    await restart();
    expect(await isFree(await stage.app({ restartGrace: 0 }), 'key')).toBe(true);
    proxy.heal();
    await failureOf(held.release(), LockLostError);
  });

  it('keeps an app out that booted while Redis was down', async () => {
    const held = await (await stage.app({ ttl: 3000 })).acquire('key');
    await stage.topology.server.kill();
    const late = await stage.app({ ttl: 3000, wait: Infinity });
    const work = jest.fn();
    const waiter = late.withLock('key', work);
    await restart();
    await late.withLock('other', () => {});
    expect(work).not.toHaveBeenCalled();
    await held.release();
    await waiter;
  });

  it("costs a test's first app a second at most, which its boot waits out", async () => {
    await restart();
    const locks = await stage.app({ restartGrace: 600_000 });
    expect(await isFree(locks, 'key')).toBe(true);
    expect(stage.logs).toEqual([]);
  });

  it('grants a first app outside tests nothing until it is 10 s old, though a holder is out of sight and the app comes by loopback', async () => {
    const holder = await stage.proxiedApp({ wait: Infinity });
    const { signal } = await holder.locks.acquire('key');
    holder.proxy.refuse();
    leaveTests();
    const age = stopwatch();
    await restart();
    const { locks } = await stage.proxiedApp({ restartGrace: 2500 });
    const [enteredAt, hadHolderLost] = await locks.withLock('key', () => [age(), signal.aborted]);
    expect(enteredAt).toBeGreaterThan(10_000);
    expect(hadHolderLost).toBe(true);
  });

  it('leaves a holder all of its 100,000 locks', async () => {
    const locks = await stage.app({
      ttl: 60_000,
      restartGrace: 60_000,
      redisTimeout: 20_000,
      wait: 60_000,
    });
    const held = [];
    for (let round = 0; round < 20; round++)
      held.push(...(await Promise.all(times(5000, (index) => locks.acquire(`${round}:${index}`)))));
    await stage.topology.server.kill();
    await sleep(1000);
    await restart();
    await locks.withLock('other', () => {});
    expect(held.filter(({ signal }) => signal.aborted)).toHaveLength(0);
    expect(await stage.topology.server.call('DBSIZE')).toBeGreaterThan(held.length);
    await Promise.all(held.map((handle) => handle.release()));
  });

  it('begins no grace when it is only flushed', async () => {
    const before = await stage.app({ restartGrace: 600_000 });
    await stage.onPrimaries('FLUSHALL');
    const after = await stage.app({ restartGrace: 600_000 });
    expect([await isFree(before, 'key'), await isFree(after, 'key')]).toEqual([true, true]);
  });

  it('grants a new app nothing, once an idle old one has noticed', async () => {
    const old = await stage.app({ restartGrace: 60_000 });
    await restart();
    await waitFor(() => stage.logsLike(GRACE).length > 0, 'the old app to notice');
    await old.inspect('key');
    const fresh = await stage.app({ restartGrace: 0 });
    expect(await unavailability(fresh.tryAcquire('key'))).toMatch(GRACE);
    expect(await unavailability(fresh.acquire(['a', 'b'], { wait: 100 }))).toMatch(GRACE);
  });

  it('has calls wait the grace out, which an app that notices late does not prolong', async () => {
    const restartGrace = 2000;
    const early = await stage.app({ restartGrace });
    const { locks: late, proxy } = await stage.proxiedApp({ restartGrace });
    proxy.refuse();
    const sinceRestart = stopwatch();
    await restart();
    expect(await early.withLock('key', sinceRestart)).toBeGreaterThan(restartGrace);
    const sinceHeal = stopwatch();
    proxy.heal();
    expect(await late.withLock('key', sinceHeal)).toBeLessThan(250 + SLACK);
  });

  it('does not delay a first start, though Redis comes up after the app', async () => {
    await stage.topology.server.kill();
    const locks = await stage.app({ restartGrace: 600_000, redisTimeout: 600 });
    expect(stage.logsLike(/unreachable.*ECONNREFUSED/)).toHaveLength(1);
    expect(await unavailability(locks.tryAcquire('key'))).toContain('ECONNREFUSED');
    await restart();
    expect(await locks.withLock('key', () => 'granted')).toBe('granted');
  });

  it('is not mistaken for a Redis that only dropped the connection', async () => {
    const { locks, proxy } = await stage.proxiedApp({ restartGrace: 600_000 });
    expect(await isFree(locks, 'key')).toBe(true);
    proxy.cut();
    expect(await isFree(locks, 'key')).toBe(true);
    expect(stage.logsLike(GRACE)).toEqual([]);
  });
});

describe('a ttl above the grace', () => {
  const stage = new RedisStage(single);
  const options = { ttl: 60_000, restartGrace: 1000, redisTimeout: 600 };

  it('still says how long the key stays taken, and carries work that blocks the event loop', async () => {
    const locks = await stage.app(options);
    await locks.withLock('key', async (lock) => {
      blockEventLoop(1500);
      lock.assertHeld();
      await sleep(500);
      expect((await locks.inspect('key'))?.expiresIn).toBeGreaterThan(50_000);
    });
  });

  it("does not hide a block that outlasted the grace, if Redis can't say that all was well", async () => {
    const { locks, proxy } = await stage.proxiedApp(options);
    const work = () => {
      proxy.blackHole();
      blockEventLoop(1100);
    };
    await failureOf(locks.withLock('key', work), LockLostError);
  });
});

describe('a restart that a holder with a long ttl misses', () => {
  const stage = new RedisStage(single);

  it('fails a call that was frozen while a rival ran, though its release has to be repeated', async () => {
    const options = { ttl: 60_000, restartGrace: 1000 };
    const [rival, child] = await Promise.all([stage.app(options), stage.process(options)]);
    await child.run('acquire', 'key', {});
    child.signal('SIGSTOP');
    await stage.topology.server.restart();
    await rival.withLock('key', () => {});
    const released = child.run('release');
    child.signal('SIGCONT');
    await expect(released).rejects.toThrow('LOCK_LOST');
  });

  it('fails work that blocked past the grace, and whose release meets a dead socket', async () => {
    const { locks, proxy } = await stage.proxiedApp({
      ttl: 60_000,
      restartGrace: 1000,
      redisTimeout: 10_000,
    });
    const work = () => {
      proxy.blackHole();
      blockEventLoop(1100);
      void stage.topology.server.restart().then(() => (proxy.cut(), proxy.heal()));
    };
    await failureOf(locks.withLock('key', work), LockLostError);
  });

  it('tells a holder that is cut off, however often its work blocks the event loop', async () => {
    const { locks, proxy } = await stage.proxiedApp({ ttl: 60_000, restartGrace: 1000 });
    const held = await locks.acquire('key');
    proxy.blackHole();
    for (let chunk = 0; chunk < 8 && !held.signal.aborted; chunk++) {
      blockEventLoop(600);
      await sleep(10);
    }
    expect(held.signal.aborted).toBe(true);
  });

  it('does not take a key back that was released or detached while its renewal waited', async () => {
    const { locks, proxy } = await stage.proxiedApp({
      ttl: 60_000,
      restartGrace: 6000,
      redisTimeout: 10_000,
    });
    const [released, detached] = [await locks.acquire('released'), await locks.acquire('seat')];
    proxy.refuse();
    await Promise.all([stage.topology.server.restart(), sleep(2100)]);
    const ends = Promise.all([released.release(), detached.detach(600_000)]);
    proxy.heal();
    await ends;
    expect(await locks.inspect('released')).toBeNull();
    expect((await locks.inspect('seat'))?.holder).toBe('detached');
  });
});

describe('a Redis that restarts from an old snapshot', () => {
  const stage = new RedisStage(single);

  /** Its keys have the tokens of holders that have long ended. */
  async function staleSnapshot(...keys: string[]) {
    const held = await (await stage.app()).acquire(keys, { ttl: 600_000 });
    const snapshot = await stage.topology.server.snapshot();
    await held.release();
    return () => stage.topology.server.restartFrom(snapshot);
  }

  it('leaves every kind of holder its lock, in place of the tokens from before', async () => {
    const restart = await staleSnapshot(
      ...['plain', 'read'].map((name) => `{${stage.prefix}key}${name}`),
    );
    await expectLocksToSurvive(stage, { ttl: 3000 }, restart);
  });

  it('has a first app wait the whole grace, in a test too', async () => {
    const old = await stage.app();
    const snapshot = await stage.topology.server.snapshot();
    await old.close();
    await stage.topology.server.restartFrom(snapshot);
    expect(await unavailability((await stage.app()).tryAcquire('key'))).toMatch(GRACE);
  });
});

describe('a Redis that refuses INFO', () => {
  const stage = new RedisStage(() => single({ args: ['--rename-command', 'INFO', 'HIDDEN'] }));

  it('leaves every kind of holder its lock through an empty restart', () =>
    expectLocksToSurvive(stage, { ttl: 3000 }, () => stage.topology.server.restart()));

  it.each(['empty', 'from a snapshot'])(
    'lets nobody in beside a holder that is cut off, when it restarts %s',
    async (how) => {
      const { server } = stage.topology;
      await (await stage.app()).close();
      const snapshot = await server.snapshot();
      const rival = await stage.app({ restartGrace: 3000, wait: Infinity });
      const { locks, proxy } = await stage.proxiedApp({ restartGrace: 3000 });
      const { signal } = await locks.acquire('key');
      proxy.refuse();
      await (how === 'empty' ? server.restart() : server.restartFrom(snapshot));
      expect(await rival.withLock('key', () => signal.aborted)).toBe(true);
    },
  );
});

describe('a Redis that restarts with its data', () => {
  const stage = new RedisStage(async () =>
    single({ dataDir: (await openDirectory()).path, args: ['--appendfsync', 'always'] }),
  );

  it('leaves a holder its lock, and still grants nothing for the grace', async () => {
    const locks = await stage.app({ ttl: 60_000, redisTimeout: 5000 });
    const held = await locks.acquire('key');
    await stage.topology.server.restart();
    expect(await unavailability(locks.tryAcquire('other'))).toMatch(GRACE);
    await held.release();
    expect(await locks.inspect('key')).toBeNull();
  });
});
