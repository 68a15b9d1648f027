import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockBusyError, LockCancelledError } from 'nestjs-with-lock';
import { abortOf, Counter, failureOf, isFree } from '../../support/observe.js';
import { nextTurn, queued, stopwatch, times } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import type { Stage } from '../../support/stage.js';

export function lists(stage: Stage): void {
  it('holds every key, in sorted order, and counts a repeated key once', async () => {
    const [ours, theirs] = await stage.pair();
    const held = await ours.acquire(['b', 'c', 'a', 'b']);
    expect(held.keys).toEqual(['a', 'b', 'c']);
    for (const key of held.keys) expect(await isFree(theirs, key)).toBe(false);
    await held.release();
    expect(await isFree(theirs, ['a', 'b', 'c'])).toBe(true);
  });

  it('takes the longest list that is allowed', async () => {
    const [ours, theirs] = await stage.pair();
    const keys = times(1000, (index) => `key:${index}`);
    expect(await ours.withLock(keys, () => isFree(theirs, 'key:999'))).toBe(false);
    expect(await isFree(theirs, keys)).toBe(true);
  });

  it.each([0, 100])('has freed its other keys when it is busy after %d ms', async (wait) => {
    const [ours, theirs] = await stage.pair();
    await theirs.acquire('b');
    const call = ours.acquire(['a', 'b', 'c'], { wait, minHold: 60_000 });
    expect((await failureOf(call, LockBusyError)).keys).toEqual(['a', 'b', 'c']);
    expect(await isFree(theirs, ['a', 'c'])).toBe(true);
  });

  it('holds its earlier keys while it waits, and no later one', async () => {
    const [ours, theirs] = await stage.pair();
    await theirs.acquire('b');
    const controller = new AbortController();
    const call = ours.acquire(['a', 'b', 'c'], { signal: controller.signal });
    await queued(theirs, 'b');
    expect(await theirs.withLock('c', () => isFree(theirs, 'a'), { wait: 5000 })).toBe(false);
    controller.abort();
    await failureOf(call, LockCancelledError);
    expect(await isFree(theirs, 'a')).toBe(true);
  });

  it('lets one of two tries on the same free keys in', async () => {
    const apps = await stage.pair({ redisTimeout: 20_000 });
    for (let round = 0; round < 40; round++) {
      const keys = times(3, (index) => `${round}:${index}`);
      const handles = await Promise.all(apps.map((locks) => locks.tryAcquire(keys)));
      expect(handles.filter(Boolean)).toHaveLength(1);
    }
  });

  it('stores its first key for ttl while it waits, and for minHold once its work starts', async () => {
    const [ours, theirs] = await stage.pair({ ttl: 20_000 });
    const blocker = await theirs.acquire('b');
    const expiry = async () => (await ours.inspect('a'))!.expiresIn;
    const call = ours.withLock(['a', 'b'], () => nextTurn().then(expiry), { minHold: 3_600_000 });
    await queued(theirs, 'b');
    await waitFor(() => ours.inspect('a'), 'the first key');
    expect(await expiry()).toBeLessThanOrEqual(20_000);
    await blocker.release();
    expect(await call).toBeGreaterThan(3_500_000);
  });

  it('takes an earlier key anew if it was lost during the wait', async () => {
    const [ours, theirs] = await stage.pair();
    const blocker = await theirs.acquire('b');
    const call = ours.withLock(['a', 'b'], (lock) => lock.fenceOf('a'));
    await queued(ours, 'b');
    await ours.forceRelease('a');
    await blocker.release();
    expect(await call).toBeGreaterThan(0);
  });

  it('never deadlocks on lists that overlap in any order', async () => {
    const apps = await Promise.all(times(3, () => stage.app()));
    const counters = { a: new Counter(), b: new Counter(), c: new Counter() };
    const orders = ['ab', 'ba', 'bc', 'cb', 'ca', 'ac', 'cba', 'a', 'b', 'c'];
    await Promise.all(
      times(120, (call) => {
        const keys = orders[call % orders.length]!.split('') as (keyof typeof counters)[];
        const work = () => Promise.all(keys.map((key) => counters[key].increment()));
        return apps[call % apps.length]!.withLock(keys, work);
      }),
    );
    expect(Object.values(counters).map(({ value }) => value)).toEqual([72, 72, 72]);
  });

  it('is lost when any one of its keys is', async () => {
    const [ours, theirs] = await stage.pair();
    const held = await ours.acquire(['a', 'b']);
    await theirs.forceRelease('b');
    await abortOf(held.signal);
    expect(await isFree(theirs, 'a')).toBe(false);
    await expect(held.release()).rejects.toMatchObject({ code: 'LOCK_LOST' });
    expect(await isFree(theirs, 'a')).toBe(true);
  });
}

export function listsInRedis(stage: RedisStage): void {
  it('lets one of two tries in, though each reaches another key first', async () => {
    const patient = { redisTimeout: 20_000 };
    const [first, second] = [await stage.proxiedApp(patient), await stage.proxiedApp(patient)];
    const keys = times(6, (index) => `key:${index}`);
    // On Cluster each app is now slow to reach the nodes that the other reaches at once.
    for (const [index, proxy] of first.proxies.proxies.entries()) {
      (index % 2 === 0 ? proxy : second.proxies.proxies[index]!).delay(10, 'requests');
    }
    const tries = [first, second].map(({ locks }) => locks.tryAcquire(keys));
    expect((await Promise.all(tries)).filter(Boolean)).toHaveLength(1);
  });

  it('takes the permits of many tries on a shared key in a few requests', async () => {
    const locks = await stage.app({ ttl: 60_000 });
    const tries = () => Promise.all(times(300, () => locks.tryAcquire('key', { limit: 200 })));
    const scripts = await stage.scriptsDuring(async () =>
      expect((await tries()).filter(Boolean)).toHaveLength(200),
    );
    expect(scripts).toBeLessThan(10);
  });

  it('takes a free list in one round trip', async () => {
    const roundTrip = 200;
    const { locks, proxies } = await stage.proxiedApp();
    const durations = [];
    for (const proxy of proxies.proxies) proxy.delay(roundTrip, 'replies');
    for (let round = 0; round < 3; round++) {
      const elapsed = stopwatch();
      await locks.acquire(times(20, (index) => `${round}:${index}`));
      durations.push(elapsed());
    }
    expect(Math.min(...durations)).toBeGreaterThanOrEqual(roundTrip);
    expect(Math.min(...durations)).toBeLessThan(2 * roundTrip);
  });
}
