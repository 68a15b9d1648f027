import { getEventListeners } from 'node:events';
import { expect, it, jest } from '@jest/globals';
import type { HeldLock } from 'nestjs-with-lock';
import { LockLostError } from 'nestjs-with-lock';
import { abortOf, blockEventLoop, failureOf, isFree, times } from '../../support/observe.js';
import type { App, Stage } from '../../support/stage.js';

const reentrant = { reentrant: true };
const ignore = () => undefined;

/** A loop that has starved the event loop gives up here, so that its test fails and does not hang. */
const MOST_ROUNDS = 200_000;

export function harmless(stage: Stage): void {
  it('gives the key to a loop of tries when the holder in the same process ends', async () => {
    const locks = await stage.app();
    const held = await locks.acquire('key');
    setTimeout(() => void held.release(), 50);
    let rounds = 0;
    while (!(await locks.tryAcquire('key')) && ++rounds < MOST_ROUNDS);
    expect(rounds).toBeLessThan(MOST_ROUNDS);
  });

  it.each<[string, (locks: App) => Promise<unknown>]>([
    ['succeed', (locks) => locks.withLock('free', ignore)],
    ['enter their caller', (locks) => locks.withLock('key', ignore)],
    ['are skipped', (locks) => locks.withLock('busy', ignore, { wait: 0, onBusy: 'skip' })],
    ['are cancelled', (locks) => locks.acquire('free', { signal: AbortSignal.abort() })],
    ['have no key', (locks) => locks.withLock('', ignore)],
    ['have a wrong option', (locks) => locks.withLock('free', ignore, { ttl: -1 })],
    ['try with a wrong option', (locks) => locks.tryAcquire('free', { ttl: -1 })],
  ])('lets a timer fire under a loop of calls that %s', async (_, call) => {
    const locks = await stage.app();
    await locks.acquire('busy');
    const timer = { fired: false };
    const loop = async () => {
      setTimeout(() => (timer.fired = true), 5);
      for (let round = 0; !timer.fired && round < MOST_ROUNDS; round++) {
        await call(locks).catch(ignore);
      }
      return timer.fired;
    };
    expect(await locks.withLock('key', loop, reentrant)).toBe(true);
  });

  it('lets a reentrant call nest 2,000 deep before its first await', async () => {
    const locks = await stage.app();
    const nest = (depth: number): Promise<number> =>
      locks.withLock('key', () => (depth === 2000 ? depth : nest(depth + 1)), reentrant);
    expect(await nest(1)).toBe(2000);
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it('ends a recursion without end at 10,000 locks, and frees the key', async () => {
    const locks = await stage.app();
    let depth = 0;
    const nest = (): Promise<void> => locks.withLock('key', () => (depth++, nest()), reentrant);
    await expect(nest()).rejects.toThrow(/beneath 10000 running locks/);
    expect(depth).toBe(10_000);
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it('gives a result that throws for every unknown property', async () => {
    const strict = new Proxy(
      { balance: 7 },
      {
        get(target, name) {
          if (name in target || name === 'then') return Reflect.get(target, name);
          throw new Error(`There is no ${String(name)}.`);
        },
      },
    );
    const locks = await stage.app();
    expect((await locks.withLock('key', () => strict)).balance).toBe(7);
  });

  it("logs what a listener of the lock's signal throws, and can remove such a listener", async () => {
    const locks = await stage.app();
    const removed = jest.fn();
    const work = async ({ signal }: HeldLock) => {
      signal.addEventListener('abort', removed);
      signal.removeEventListener('abort', removed);
      signal.addEventListener('abort', () => {
        throw new Error('from the listener');
      });
      await Promise.all([abortOf(signal), locks.forceRelease('key')]);
    };
    await failureOf(locks.withLock('key', work), LockLostError);
    expect(stage.logsLike(/from the listener/)).toHaveLength(1);
    expect(removed).not.toHaveBeenCalled();
  });

  it('adds one listener to a signal that many calls share', async () => {
    const locks = await stage.app({ maxWaiters: 5000 });
    await locks.acquire('key');
    const controller = new AbortController();
    const { signal } = controller;
    const calls = times(5000, () => locks.acquire('key', { signal }).catch(({ code }) => code));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    controller.abort();
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['LOCK_CANCELLED']));
  });
}

export function blockedEventLoop(stage: Stage): void {
  it('takes an answer that arrived while the event loop was blocked past the deadline', async () => {
    const locks = await stage.app({ redisTimeout: 2000 });
    const calls = ['sent at once', 'sent after the block'].map((key) => isFree(locks, key));
    blockEventLoop(2200);
    expect(await Promise.all(calls)).toEqual([true, true]);
  });
}
