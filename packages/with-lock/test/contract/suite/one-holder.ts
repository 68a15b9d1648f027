import { expect, it } from '@jest/globals';
import { LockKeyError, LockLostError } from 'nestjs-with-lock';
import { Counter, failureOf, isFree, sleep, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

const AWKWARD_KEYS = [
  '{tag}:a',
  'a{b',
  'a}b{',
  '{}',
  '{}{a}',
  'a{}b}',
  '{{a}}',
  '{"user":{"id":7}}',
  ' two words ',
  'line\r\nbreak',
  '"]] return 1 --',
  '%s%d=1 !x',
  '*',
  '잔액:😀',
  '__proto__',
  'k'.repeat(1024),
];

export function oneHolder(stage: Stage): void {
  it('loses none of the updates that the same work loses without a lock', async () => {
    const apps = await stage.pair();
    const [bare, locked] = [new Counter(), new Counter()];
    await Promise.all(times(200, bare.increment));
    await Promise.all(times(200, (call) => apps[call % 2]!.withLock('key', locked.increment)));
    expect(bare.value).toBeLessThan(200);
    expect(locked.value).toBe(200);
  });

  it('lets different keys, and different spellings of one, be held at once', async () => {
    const [ours, theirs] = await stage.pair();
    await ours.acquire('key');
    for (const key of ['other', 'Key', 'key ']) expect(await isFree(theirs, key)).toBe(true);
    expect(await isFree(theirs, 'key')).toBe(false);
  });

  it.each(AWKWARD_KEYS.map((key) => [key.slice(0, 20), key]))(
    'excludes and hands over on the key %j',
    async (_, key) => {
      const [ours, theirs] = await stage.pair();
      const held = await ours.acquire(key, { wait: 0 });
      expect(await isFree(theirs, key)).toBe(false);
      const waiter = theirs.withLock(key, ({ keys }) => keys);
      await held.release();
      expect(await waiter).toEqual([key]);
    },
  );

  it("refuses a key that could name the library's own state", async () => {
    const locks = await stage.app();
    await failureOf(locks.acquire('\0state'), LockKeyError);
  });

  it('has released by the time that a result or an error arrives', async () => {
    const [ours, theirs] = await stage.pair();
    const error = new Error('from the work');
    const throwAtOnce = () => {
      throw error;
    };
    expect(await ours.withLock('key', () => 'result')).toBe('result');
    expect(await isFree(theirs, 'key')).toBe(true);
    for (const work of [throwAtOnce, () => Promise.reject(error)]) {
      await expect(ours.withLock('key', work)).rejects.toBe(error);
      expect(await isFree(theirs, 'key')).toBe(true);
    }
  });

  it('leaves the key to its next holder when a former holder in the same app releases', async () => {
    const [ours, theirs] = await stage.pair();
    const former = await ours.acquire('key', { ttl: 1000 });
    await stage.evict('key');
    const next = await ours.acquire('key');
    await failureOf(former.release(), LockLostError);
    expect(await isFree(theirs, 'key')).toBe(false);
    await next.release();
  });

  it('neither renews nor releases the lease of the holder that replaced it', async () => {
    const [ours, theirs] = await stage.pair();
    const former = await ours.acquire('key', { ttl: 1000 });
    await stage.evict('key');
    const next = await theirs.acquire('key', { ttl: 60_000 });
    await sleep(500);
    await failureOf(former.release(), LockLostError);
    expect((await ours.inspect('key'))?.expiresIn).toBeGreaterThan(30_000);
    await next.release();
  });

  it('keeps the key through work of three leases, and gives the waiter a whole lease', async () => {
    const ttl = 1000;
    const [ours, theirs] = await stage.pair({ ttl });
    const held = await ours.acquire('key');
    const waiter = theirs.acquire('key');
    expect(await Promise.race([waiter, sleep(3 * ttl, 'still waiting')])).toBe('still waiting');
    await held.release();
    const next = await waiter;
    expect((await ours.inspect('key'))?.expiresIn).toBeGreaterThan(ttl / 2);
    await next.release();
  });

  it('releases a handle at the end of its block, and ignores a second release', async () => {
    const [ours, theirs] = await stage.pair();
    const first = await ours.acquire('key');
    await first[Symbol.asyncDispose]();
    const second = await ours.acquire('key', { wait: 0 });
    await first.release();
    expect(await theirs.tryAcquire('key')).toBeNull();
    expect(() => first.assertHeld()).toThrow(LockLostError);
    await second.release();
  });
}
