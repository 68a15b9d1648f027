import { expect, it } from '@jest/globals';
import { fenceFrom, isFree, queued, unavailability } from '../support/observe.js';
import type { MixedStage } from './mixed-stage.js';

/** For a server that may evict. No lease is renewed meanwhile, so only the lease backup has the keys. */
export function eviction(stage: MixedStage): void {
  const options = { ttl: 600_000 };

  it("keeps each version out of the other's evicted key, until its release", async () => {
    const locks = await stage.app();
    const held = await locks.acquire('ours', options);
    await stage.released.run('acquire', 'theirs', options);
    await Promise.all([stage.evict('ours'), stage.evict('theirs')]);
    const getIn = async () => [
      await stage.released.run('isFree', 'ours'),
      await isFree(locks, 'theirs'),
    ];
    expect(await getIn()).toEqual([false, false]);
    await Promise.all([held.release(), stage.released.run('release')]);
    expect(await getIn()).toEqual([true, true]);
  });

  it('counts the permits of both versions on an evicted key', async () => {
    const locks = await stage.app();
    const limited = { ...options, limit: 2 };
    await stage.released.run('share', 'key', limited);
    await stage.evict('key');
    await locks.acquire('key', { ...limited, wait: 0 });
    await stage.evict('key');
    expect(await stage.released.run('share', 'key', limited)).toBe(false);
    expect(await locks.tryAcquire('key', limited)).toBeNull();
  });

  it("has each version resume the other's ticket to an evicted key", async () => {
    const locks = await stage.app();
    await stage.released.run('acquire', 'key', options);
    const theirs = await stage.released.run('detach');
    await stage.evict('key');
    const ours = await (await locks.resume(theirs))!.detach(60_000);
    await stage.evict('key');
    expect(await stage.released.run('resume', ours)).not.toBeNull();
  });
}

/** @param loseData Replaces the primary of the key `'key'`. */
export function restarts(
  stage: MixedStage,
  loseData = async () => (await stage.primaryOf('key')).restart(),
): void {
  it('has each version take its key back after a loss, and keep the other out', async () => {
    const options = { ttl: 6000, restartGrace: 6000, wait: 20_000 };
    const inSlot = (name: string) => `{${stage.prefix}key}:${name}`;
    await stage.rebootReleased(options);
    const locks = await stage.app(options);
    const held = await locks.acquire(inSlot('ours'));
    const fence = await stage.released.run('acquire', inSlot('theirs'), {});
    await loseData();
    const theirWaiter = stage.released.run('fenceFrom', inSlot('ours'));
    const ourWaiter = fenceFrom(locks, inSlot('theirs'));

    // Once each is granted another key of that slot, the grace no longer keeps it out.
    await stage.released.run('fenceFrom', inSlot('other'));
    await fenceFrom(locks, inSlot('other'));
    for (const name of ['ours', 'theirs']) await queued(locks, inSlot(name));
    await Promise.all([held.release(), stage.released.run('release')]);
    expect(await theirWaiter).toBeGreaterThan(held.fence);
    expect(await ourWaiter).toBeGreaterThan(fence);
  });
}

/** Both versions are on one member list, so each waits for the other, and no longer than it must. */
export function checkIns(stage: MixedStage): void {
  const restart = async () => (await stage.primaryOf('key')).restart();

  it('keeps the grace for a holder of the released version that is away', async () => {
    const rival = await stage.app();
    await stage.released.run('acquire', 'key', {});
    stage.released.signal('SIGSTOP');
    stage.afterTest(() => stage.released.signal('SIGCONT'));
    await restart();
    await stage.until('key', 'free');
    expect(await unavailability(rival.acquire('key', { wait: 3000 }))).toMatch(/restarted/);
  });

  it('has the released version keep the grace for a holder that is away', async () => {
    const { locks, proxy } = await stage.proxiedApp({ restartGrace: 3000, ttl: 60_000 });
    const { signal } = await locks.acquire('key');
    await stage.rebootReleased({ restartGrace: 3000 });
    await stage.released.run('fenceFrom', 'other');
    proxy.refuse();
    await restart();
    await stage.released.run('fenceFrom', 'key');
    expect(signal.aborted).toBe(true);
  });

  it('ends the grace once both have checked in', async () => {
    const options = { restartGrace: 60_000, wait: 20_000 };
    await stage.rebootReleased(options);
    const locks = await stage.app(options);
    await Promise.all([stage.released.run('fenceFrom', 'theirs'), fenceFrom(locks, 'ours')]);
    await restart();
    await Promise.all([stage.released.run('fenceFrom', 'theirs'), fenceFrom(locks, 'ours')]);
  });
}
