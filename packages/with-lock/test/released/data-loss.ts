import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { fenceFrom, isFree, queued, stopwatch, unavailability } from '../support/observe.js';
import type { App } from '../support/stage.js';
import type { MixedStage } from './mixed-stage.js';

/** For a server that may evict. No lease is renewed meanwhile, so only the ledger has the keys. */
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

  it('counts the places of both versions on an evicted key', async () => {
    const locks = await stage.app();
    const place = { ...options, limit: 2 };
    await stage.released.run('share', 'key', place);
    await stage.evict('key');
    await locks.acquire('key', { ...place, wait: 0 });
    await stage.evict('key');
    expect(await stage.released.run('share', 'key', place)).toBe(false);
    expect(await locks.tryAcquire('key', place)).toBeNull();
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

export function restarts(stage: MixedStage): void {
  it('has each version take its key back after a restart, and keep the other out', async () => {
    const options = { ttl: 6000, restartGrace: 6000, wait: 20_000 };
    const inSlot = (name: string) => `{${stage.prefix}key}:${name}`;
    await stage.rebootReleased(options);
    const locks = await stage.app(options);
    const held = await locks.acquire(inSlot('ours'));
    const fence = await stage.released.run('acquire', inSlot('theirs'), {});
    await (await stage.primaryOf('key')).restart();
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

/** A process of 0.2 is on no roll, so no grace may end early while it can hold a lease. */
export function wholeGraces(stage: MixedStage): void {
  async function expectRivalToWait(rival: App) {
    await stage.released.run('acquire', 'key', {});
    stage.released.signal('SIGSTOP');
    stage.afterTest(() => stage.released.signal('SIGCONT'));
    await (await stage.primaryOf('key')).restart();
    await stage.until('key', 'free');
    expect(await unavailability(rival.acquire('key', { wait: 5000 }))).toMatch(/restarted/);
  }

  it('keeps the whole grace for a holder of the released version that is away', async () => {
    await expectRivalToWait(await stage.app());
  });

  it('keeps it too if that version has only just been started again, as in a rollback', async () => {
    const prefix = (stage.prefix += 'back:');
    const rival = await stage.app();
    await stage.rebootReleased({ prefix });
    await expectRivalToWait(rival);
  });

  it('ends the grace early from the second restart after that version has gone', async () => {
    const locks = await stage.app({ wait: Infinity });
    await stage.rebootReleased({ prefix: 'elsewhere:' });
    const pauses = [];
    for (let restarts = 0; restarts < 2; restarts++) {
      const age = stopwatch();
      const primary = await stage.primaryOf('key');
      await primary.restart();
      pauses.push(await locks.withLock('key', age));
      // Grants may begin a moment before the roll opens, and only an open one is remembered.
      const [roll] = (await primary.call('KEYS', `${stage.prefix}?*roll`)) as string[];
      const head = () => primary.call('HGET', roll!, '\0head');
      await waitFor(async () => String(await head()).includes('"isOpen":true'), 'an open roll');
      await locks.inspect('key');
    }
    expect(pauses.map((pause) => pause > 10_000)).toEqual([true, false]);
  });
}
