import { expect, it } from '@jest/globals';
import type { HeldLock } from 'nestjs-with-lock';
import { LockBusyError, LockLostError } from 'nestjs-with-lock';
import { abortOf, failureOf, isFree, SLACK, sleep, stopwatch } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

export function holdLimits(stage: Stage): void {
  it.each([
    ['ends', () => undefined],
    ['fails', () => Promise.reject(new Error('from the work'))],
  ])('keeps the key for minHold, and not the caller, when the work %s', async (_, work) => {
    const apps = await stage.pair();
    await Promise.allSettled([apps[0].withLock('key', work, { minHold: 60_000 })]);
    for (const locks of apps) {
      const { retryAfter } = await failureOf(locks.acquire('key', { wait: 0 }), LockBusyError);
      expect(retryAfter).toBeGreaterThan(50_000);
      expect(retryAfter).toBeLessThan(61_000);
    }
  });

  it.each(['this', 'another'])('lets a waiter of %s app in when minHold ends', async (where) => {
    const [ours, theirs] = await stage.pair();
    const elapsed = stopwatch();
    const held = await ours.acquire('key', { minHold: 300 });
    const waiter = (where === 'this' ? ours : theirs).withLock('key', elapsed);
    await held.release();
    expect(await waiter).toBeGreaterThanOrEqual(299);
    expect(await waiter).toBeLessThan(300 + SLACK);
  });

  it('counts minHold from the grant, so longer work frees the key at once', async () => {
    const [ours, theirs] = await stage.pair();
    await ours.withLock('key', () => sleep(120), { minHold: 100 });
    expect(await isFree(theirs, 'key')).toBe(true);
  });

  it('applies the minHold of a waiter that follows a holder without one', async () => {
    const locks = await stage.app();
    await Promise.all([0, 60_000].map((minHold) => locks.withLock('key', () => {}, { minHold })));
    expect((await locks.inspect('key'))?.expiresIn).toBeGreaterThan(50_000);
  });

  it('counts the lock as lost at maxHold, and lets its lease run out under the work', async () => {
    const [ours, theirs] = await stage.pair();
    const elapsed = stopwatch();
    const work = async ({ signal }: HeldLock) => {
      await abortOf(signal);
      const lostAfter = elapsed();
      await theirs.acquire('key');
      return lostAfter;
    };
    const call = ours.withLock('key', work, { ttl: 800, maxHold: 100 });
    const { result, detail } = await failureOf(call, LockLostError);
    expect(result).toBeGreaterThanOrEqual(100);
    expect(result).toBeLessThan(100 + SLACK);
    expect(detail).toContain('maxHold');
  });

  it('counts maxHold from the grant, and not from the call', async () => {
    const locks = await stage.app();
    const first = locks.withLock('key', () => sleep(400));
    expect(await locks.withLock('key', () => 'in time', { maxHold: 300 })).toBe('in time');
    await first;
  });
}
