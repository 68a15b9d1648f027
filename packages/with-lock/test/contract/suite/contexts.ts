import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, it } from '@jest/globals';
import type { HeldLock } from 'nestjs-with-lock';
import { currentLock } from 'nestjs-with-lock';
import { abortOf, collectGarbage, latch, nextTurn, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

export function contexts(stage: Stage): void {
  function requestStorage() {
    const storage = new AsyncLocalStorage<number>();
    stage.afterTest(() => storage.disable());
    return storage;
  }

  it("runs each holder in its own caller's context after a hand-over", async () => {
    const apps = await stage.pair();
    const request = requestStorage();
    const work = async (lock: HeldLock) => {
      const atOnce = request.getStore();
      await nextTurn();
      return [atOnce, request.getStore(), currentLock() === lock];
    };
    const seen = await Promise.all(
      times(60, (id) => request.run(id, () => apps[id % 2]!.withLock('key', work))),
    );
    expect(seen).toEqual(times(60, (id) => [id, id, true]));
  });

  it('lends a waiter neither the context nor the other locks of the holder before it', async () => {
    const locks = await stage.app();
    const request = requestStorage();
    const asked = latch();
    const nested = () => {
      const call = locks.withLock('key', () => {});
      asked.open();
      return call;
    };
    const holder = request.run(1, () => locks.withLock('outer', nested, { reentrant: true }));
    await asked.opened;
    await locks.withLock('key', (lock) => {
      expect(request.getStore()).toBeUndefined();
      expect(() => lock.fenceOf('outer')).toThrow(/"outer"/);
    });
    await holder;
  });

  it("runs onBusy in its caller's context", async () => {
    const [ours, theirs] = await stage.pair();
    const request = requestStorage();
    await theirs.acquire('key');
    const options = { wait: 20, onBusy: () => request.getStore() };
    const calls = times(3, (id) => request.run(id, () => ours.withLock('key', () => -1, options)));
    expect(await Promise.all(calls)).toEqual([0, 1, 2]);
  });

  it("tells listeners in the caller's context, and outside the call's own lock", async () => {
    const locks = await stage.app();
    const request = requestStorage();
    const seen: unknown[] = [];
    locks.events.subscribe(({ type, keys }) => {
      if (keys[0] === 'inner') seen.push([type, request.getStore(), currentLock().keys]);
    });
    const lose = ({ signal }: HeldLock) => locks.forceRelease('inner').then(() => abortOf(signal));
    const inner = () => locks.withLock('inner', lose, { onLost: 'return' });
    await request.run(1, () => locks.withLock('outer', inner));
    expect(seen).toEqual(['acquired', 'lost'].map((type) => [type, 1, ['outer']]));
  });

  it('gives the innermost running lock as the current one, and none outside', async () => {
    const locks = await stage.app();
    const later = latch();
    const { afterwards } = await locks.withLock('outer', async () => {
      expect(await locks.withLock('inner', () => currentLock().keys)).toEqual(['inner']);
      expect(currentLock().keys).toEqual(['outer']);
      return { afterwards: later.opened.then(currentLock) };
    });
    later.open();
    await expect(afterwards).rejects.toThrow('outside a lock');
  });

  it.each([
    ['by a timer', (run: () => void) => void setImmediate(run)],
    ['at once', (run: () => void) => run()],
  ])('keeps no forebears of a job that starts its next run %s', async (_, schedule) => {
    const locks = await stage.app();
    const runs: WeakRef<HeldLock>[] = [];
    const [reachedLast, end] = [latch(), latch()];
    const job = () =>
      void locks.withLock('key', async (lock) => {
        if (runs.push(new WeakRef(lock)) < 100) return schedule(job);
        reachedLast.open();
        await end.opened;
      });
    job();
    await reachedLast.opened;
    await collectGarbage();
    const kept = runs.filter((run) => run.deref()).length;
    end.open();
    await locks.withLock('key', () => {});
    expect(kept).toBeGreaterThan(0);
    expect(kept).toBeLessThan(10);
  });
}
