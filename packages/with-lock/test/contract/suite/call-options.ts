import { expect, it, jest } from '@jest/globals';
import { LockBusyError, LockCancelledError } from 'nestjs-with-lock';
import { failureOf, isFree, queued, SLACK, stopwatch, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

export function callOptions(stage: Stage): void {
  it("takes the call's ttl over the module's", async () => {
    const locks = await stage.app({ ttl: 20_000 });
    const leaseOf = (ttl?: number) =>
      locks.withLock('key', async () => (await locks.inspect('key'))!.expiresIn, { ttl });
    const leases = await Promise.all([leaseOf(), leaseOf(60_000), leaseOf()]);
    expect(leases.map((lease) => Math.ceil(lease / 10_000))).toEqual([2, 6, 2]);
  });

  it('gets a free key with wait: 0', async () => {
    const locks = await stage.app({ wait: 0 });
    for (const call of [1, 2, 3]) expect(await locks.withLock('key', () => call)).toBe(call);
  });

  it('lets exactly one of many calls in with wait: 0', async () => {
    const apps = await stage.pair();
    const handles = await Promise.all(times(20, (call) => apps[call % 2]!.tryAcquire('key')));
    expect(handles.filter(Boolean)).toHaveLength(1);
  });

  it.each(['this', 'another'])('is busy when its wait behind %s app ends', async (where) => {
    const [ours, theirs] = await stage.pair();
    await (where === 'this' ? ours : theirs).acquire('key');
    const work = jest.fn();
    const elapsed = stopwatch();
    const error = await failureOf(ours.withLock('key', work, { wait: 200 }), LockBusyError);
    expect(elapsed()).toBeGreaterThanOrEqual(200);
    expect(elapsed()).toBeLessThan(200 + SLACK);
    expect(error.retryAfter).toBeGreaterThan(0);
    expect(work).not.toHaveBeenCalled();
  });

  it("outwaits the module's wait with wait: Infinity", async () => {
    const [ours, theirs] = await stage.pair({ wait: 50 });
    const held = await theirs.acquire('key');
    const patient = ours.tryAcquire('key', { wait: Infinity });
    await failureOf(ours.acquire('key'), LockBusyError);
    await held.release();
    expect(await patient).not.toBeNull();
  });

  it('answers a busy key with onBusy', async () => {
    const locks = await stage.app({ wait: 0 });
    await locks.acquire('key');
    const work = () => 'ran';
    expect(await locks.withLock('key', work, { onBusy: 'skip' })).toBeUndefined();
    expect(await locks.withLock('key', work, { onBusy: async ({ keys }) => keys })).toEqual([
      'key',
    ]);
    const onBusy = () => Promise.reject(new RangeError('mine'));
    await expect(locks.withLock('key', work, { onBusy })).rejects.toThrow('mine');
  });

  it('does not give onBusy a busy error that the work threw', async () => {
    const locks = await stage.app({ wait: 0 });
    await locks.acquire('inner');
    const call = locks.withLock('key', () => locks.acquire('inner'), { onBusy: 'skip' });
    expect((await failureOf(call, LockBusyError)).keys).toEqual(['inner']);
  });

  it('ends the wait when the signal aborts, and serves the waiter behind it', async () => {
    const [ours, theirs] = await stage.pair();
    const held = await theirs.acquire('key');
    const controller = new AbortController();
    const cancelled = ours.acquire('key', { signal: controller.signal });
    const behind = ours.withLock('key', () => 'served');
    await queued(ours, 'key');
    controller.abort('no longer needed');
    expect((await failureOf(cancelled, LockCancelledError)).cause).toBe('no longer needed');
    await held.release();
    expect(await behind).toBe('served');
  });

  it('leaves a free key free when the signal aborts before the grant', async () => {
    const [ours, theirs] = await stage.pair({ ttl: 60_000 });
    await failureOf(ours.acquire('key', { signal: AbortSignal.abort() }), LockCancelledError);
    const controller = new AbortController();
    const call = ours.acquire('key', { signal: controller.signal, minHold: 60_000 });
    controller.abort();
    await failureOf(call, LockCancelledError);
    expect(await theirs.withLock('key', () => 'free')).toBe('free');
  });

  it('runs none of the waiters that share an aborted signal', async () => {
    const locks = await stage.app();
    await locks.acquire('b');
    const controller = new AbortController();
    const work = jest.fn();
    // The list holds "a", and lets go of it while the signal is still telling its listeners.
    const calls = [['a', 'b'], ['a']].map((keys) =>
      locks.withLock(keys, work, { signal: controller.signal }).catch(({ code }) => code),
    );
    // The hand-over needs a fresh lease, so nothing slower than an answer may come first.
    await locks.inspect('a');
    controller.abort();
    expect(await Promise.all(calls)).toEqual(['LOCK_CANCELLED', 'LOCK_CANCELLED']);
    expect(work).not.toHaveBeenCalled();
  });

  it('does not free the key when the signal aborts under running work', async () => {
    const [ours, theirs] = await stage.pair();
    const controller = new AbortController();
    const work = () => {
      controller.abort();
      return isFree(theirs, 'key');
    };
    expect(await ours.withLock('key', work, { signal: controller.signal })).toBe(false);
  });

  it('is busy at once beyond maxWaiters, for that key alone', async () => {
    const locks = await stage.app({ maxWaiters: 3, wait: Infinity });
    const held = await locks.acquire('key');
    const waiters = times(3, (call) => locks.withLock('key', () => call));
    expect((await failureOf(locks.acquire('key'), LockBusyError)).detail).toContain('maxWaiters');
    expect(await isFree(locks, 'other')).toBe(true);
    await held.release();
    expect(await Promise.all(waiters)).toEqual([0, 1, 2]);
  });
}
