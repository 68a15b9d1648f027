import { openDirectory, waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { abortOf, failureOf, isFree, SLACK } from '../support/observe.js';
import { stopwatch, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';

const GRACE = /restarted or failed over/;

describe('a Redis that restarts empty', () => {
  const stage = new RedisStage(single);
  const restart = () => stage.topology.server.restart();

  /** Whether a holder that can't be reached still trusts its lock when a rival enters. */
  async function overlapAfterRestart(ttl: number, restartGrace?: number) {
    const rival = await stage.app({ ttl, restartGrace });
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
    expect(await overlapAfterRestart(2000)).toBe(false);
  });

  it('lets a second holder in when restartGrace is 0', async () => {
    expect(await overlapAfterRestart(60_000, 0)).toBe(true);
  });

  it('tells a holder as soon as it reconnects', async () => {
    const held = await (await stage.app({ ttl: 600_000 })).acquire('key');
    await restart();
    await abortOf(held.signal);
    await failureOf(held.release(), LockLostError);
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
