import { describe, expect, it } from '@jest/globals';
import type { LockOptions } from 'nestjs-with-lock';
import { abortOf, isFree, queued, times } from '../support/observe.js';
import type { App } from '../support/stage.js';
import type { MixedStage } from './mixed-stage.js';

export function sharing(stage: MixedStage): void {
  const releasedGetsIn = () => stage.released.run('isFree', 'key');

  it('counts the weights of both versions against one limit', async () => {
    const locks = await stage.app();
    const weighing = (weight: number) => ({ limit: 5, weight });
    expect(await stage.released.run('share', 'key', weighing(2))).toBe(true);
    await locks.acquire('key', { ...weighing(2), wait: 0 });
    expect(await locks.tryAcquire('key', weighing(2))).toBeNull();
    expect(await stage.released.run('share', 'key', weighing(2))).toBe(false);
    expect(await stage.released.run('share', 'key', weighing(1))).toBe(true);
    expect(await locks.tryAcquire('key', weighing(1))).toBeNull();
  });

  it("keeps the released version's limit beside a higher one, and a lower one beside that", async () => {
    const locks = await stage.app();
    const tries = async (limit: number) =>
      (await Promise.all(times(4, () => locks.tryAcquire('key', { limit })))).filter(Boolean);
    expect(await stage.released.run('share', 'key', { limit: 3 })).toBe(true);
    const higher = await tries(12);
    expect(higher).toHaveLength(2);
    await Promise.all(higher.map((handle) => handle!.release()));
    expect(await tries(2)).toHaveLength(1);
    expect(await stage.released.run('share', 'key', { limit: 3 })).toBe(false);
  });

  describe.each<[string, LockOptions]>([
    ['holders of a semaphore', { limit: 3 }],
    ['readers', { mode: 'shared' }],
  ])('with %s', (_, sharing) => {
    const share = async (apps: App[], more: LockOptions = {}) => {
      return Promise.all(apps.map((locks) => locks.acquire('key', { ...sharing, ...more })));
    };

    it('keeps a released writer out until the last has left, and then serves it', async () => {
      const apps = await stage.pair();
      const [first, last] = await share(apps);
      expect(await releasedGetsIn()).toBe(false);
      await first!.release();
      expect(await releasedGetsIn()).toBe(false);
      const waiter = stage.released.run('fenceFrom', 'key');
      await queued(apps[0], 'key');
      await last!.release();
      await waiter;
    });

    it('keeps them out while a released writer holds, and then lets them in together', async () => {
      const apps = await stage.pair();
      await stage.released.run('acquire', 'key', {});
      expect(await apps[0].tryAcquire('key', sharing)).toBeNull();
      const handles = share(apps);
      await queued(apps[0], 'key', 2);
      await stage.released.run('release');
      for (const handle of await handles) handle.assertHeld();
    });

    it('lets no new one pass a released writer that waits', async () => {
      const [early, late] = await stage.pair();
      const held = await early.acquire('key', sharing);
      const writer = stage.released.run('acquire', 'key', {});
      await queued(early, 'key');
      expect(await late.tryAcquire('key', sharing)).toBeNull();
      await held.release();
      await writer;
    });

    it('has both versions hold together, each keeping its permit when the other leaves', async () => {
      const locks = await stage.app();
      const first = await locks.acquire('key', sharing);
      expect(await stage.released.run('share', 'key', sharing)).toBe(true);
      await first.release();
      expect(await isFree(locks, 'key')).toBe(false);
      const last = await locks.acquire('key', { ...sharing, wait: 0 });
      await stage.released.run('release');
      expect(await releasedGetsIn()).toBe(false);
      await last.release();
      expect(await releasedGetsIn()).toBe(true);
    });

    it("lets no released one pass today's writer that waits", async () => {
      const locks = await stage.app();
      await stage.released.run('share', 'key', sharing);
      const writer = locks.acquire('key');
      await queued(locks, 'key');
      expect(await stage.released.run('share', 'key', sharing)).toBe(false);
      await stage.released.run('release');
      await writer;
    });

    it('lets the released version see them all, and take their key by force', async () => {
      const handles = await share(await stage.pair(), { ttl: 600_000 });
      const info = { key: 'key', holders: [{ weight: 1 }, { weight: 1 }] };
      expect(await stage.released.run('inspect', 'key')).toMatchObject(info);
      expect(await stage.released.run('list')).toMatchObject([info]);
      expect(await stage.released.run('forceRelease', 'key')).toBe(true);
      await stage.released.run('acquire', 'key', { wait: 0 });
      await Promise.all(handles.map(({ signal }) => abortOf(signal)));
      // This would reject if one of them had touched its lease.
      await stage.released.run('release');
    });
  });
}
