import { hostname } from 'node:os';
import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { abortOf, failureOf, isFree, latch, queued, times } from '../../support/observe.js';
import { reportOn } from '../../support/reports.js';
import type { App, Stage } from '../../support/stage.js';

async function keysLike(locks: App, pattern?: string): Promise<string[]> {
  const keys = [];
  for await (const { key } of locks.list(pattern)) keys.push(key);
  return keys.sort();
}

export function operating(stage: Stage): void {
  it('shows who holds a key, for how long, and how many processes wait', async () => {
    const [ours, theirs] = await stage.pair();
    expect(await theirs.inspect('key')).toBeNull();
    const held = await ours.acquire('key', { ttl: 60_000 });
    const waiters = times(3, () => theirs.withLock('key', () => {}));
    await queued(theirs, 'key');
    expect(await theirs.inspect('key')).toEqual({
      key: 'key',
      holder: `${hostname()}:${process.pid}`,
      expiresIn: expect.closeTo(60_000, -4),
      waitingProcesses: 1,
      mode: 'exclusive',
      limit: 1,
      holders: [
        {
          holder: `${hostname()}:${process.pid}`,
          expiresIn: expect.closeTo(60_000, -4),
          weight: 1,
        },
      ],
    });
    await held.release();
    await Promise.all(waiters);
    expect(await theirs.inspect('key')).toBeNull();
  });

  it('lists the held keys that match a glob, and nothing of its own', async () => {
    const [ours, theirs] = await stage.pair();
    expect(await isFree(ours, 'user:released')).toBe(true);
    await ours.acquire(['user:1', 'user:2', 'user:30', 'sale:1', '*']);
    expect(await keysLike(theirs)).toEqual(['*', 'sale:1', 'user:1', 'user:2', 'user:30']);
    expect(await keysLike(theirs, 'user:?')).toEqual(['user:1', 'user:2']);
    expect(await keysLike(theirs, '*:[13]*')).toEqual(['sale:1', 'user:1', 'user:30']);
    expect(await keysLike(theirs, '\\*')).toEqual(['*']);
  });

  it('lists each of thousands of keys once', async () => {
    const locks = await stage.app();
    const lists = times(3, (list) => times(800, (index) => `${list}:${index}`));
    for (const keys of lists) await locks.acquire(keys);
    expect(await keysLike(locks)).toEqual(lists.flat().sort());
  });

  it('tells the holder of a forced release long before its next renewal', async () => {
    const [ours, theirs] = await stage.pair({ ttl: 600_000 });
    const held = await ours.acquire('key');
    const waiter = theirs.acquire('key');
    await queued(theirs, 'key');
    expect(await theirs.forceRelease('key')).toBe(true);
    await abortOf(held.signal);
    expect((await waiter).fence).toBeGreaterThan(held.fence);
    await failureOf(held.release(), LockLostError);
    expect(await isFree(ours, 'key')).toBe(false);
  });

  it('ends a minHold by force, and says when there was nothing to release', async () => {
    const locks = await stage.app();
    await locks.withLock('key', () => {}, { minHold: 60_000 });
    expect([await locks.forceRelease('key'), await locks.forceRelease('key')]).toEqual([
      true,
      false,
    ]);
    expect(await isFree(locks, 'key')).toBe(true);
  });
}

export function askingHolders(stage: Stage): void {
  it('has a holder say which call has a key and how many wait, in a list and on a shared key', async () => {
    const [ours, theirs] = await stage.pair();
    const [started, finish] = [latch(), latch()];
    const work = () => (started.open(), finish.opened);
    const calls = times(3, () => ours.withLock(['a', 'b'], work, { name: 'transfer' }));
    await started.opened;
    await ours.acquire('pool', { limit: 2, weight: 2 });
    const waiter = ours.withLock('pool', work, { limit: 2 }).catch(() => undefined);
    expect([await reportOn(theirs, 'a'), await reportOn(theirs, 'pool')]).toMatchObject([
      { status: 'working', method: 'withLock (transfer)', waitingCalls: 2 },
      { status: 'working', method: 'acquire', waitingCalls: 1, weight: 2 },
    ]);
    finish.open();
    await Promise.all(calls);
    await Promise.all([ours.close(), waiter]);
  });
}
