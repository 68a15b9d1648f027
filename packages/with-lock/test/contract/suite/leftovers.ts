import { getEventListeners } from 'node:events';
import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { IS_MATRIX } from '../../support/matrix.js';
import { collectGarbage, isFree, queued, times } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import type { App, Stage } from '../../support/stage.js';

const MANY_KEYS = IS_MATRIX ? 100_000 : 20_000;
const CALLERS = 250;
/** Less than one key's text, so that whatever keeps the keys is over the limit. */
const BYTES_PER_KEY = 100;

async function lockEachOnce(locks: App, name: string, count: number): Promise<void> {
  let next = 0;
  const caller = async () => {
    while (next < count) {
      await locks.withLock(Buffer.from(`${name}:${next++}`.padEnd(200)).toString(), () => {});
    }
  };
  await Promise.all(times(CALLERS, caller));
}

async function heapUsed(): Promise<number> {
  await collectGarbage();
  return process.memoryUsage().heapUsed;
}

export function leftovers(stage: Stage): void {
  it(`keeps nothing for ${MANY_KEYS} keys that were each locked once`, async () => {
    const locks = await stage.app();
    await lockEachOnce(locks, 'warm-up', 5000);
    const before = await heapUsed();
    await lockEachOnce(locks, 'key', MANY_KEYS);
    expect(((await heapUsed()) - before) / MANY_KEYS).toBeLessThan(BYTES_PER_KEY);
    for await (const lock of locks.list()) expect(lock).toBeUndefined();
  }, 300_000);

  it('leaves no listener on a signal that outlives its calls', async () => {
    const locks = await stage.app();
    const { signal } = new AbortController();
    await locks.acquire('key', { signal });
    await locks.tryAcquire('key', { signal, wait: 10 });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
}

export function leftoversInRedis(stage: RedisStage): void {
  it('leaves only the member list, an empty lease backup, and the highest fence, which expires within a minute', async () => {
    const [ours, theirs] = await stage.pair();
    const keys = times(10, (index) => `key:${index}`);
    const held = await ours.acquire(keys);
    await Promise.all(keys.map((key) => theirs.tryAcquire(key, { wait: 20 })));
    const waiters = keys.map((key) => theirs.withLock(key, () => {}));
    await held.release();
    await Promise.all(waiters);
    expect(await isFree(ours, keys)).toBe(true);

    const client = stage.client();
    const left = (await stage.onPrimaries('KEYS', `${stage.prefix}*`)).flat() as string[];
    const [backups, memberLists] = ['ledger', 'roll'].map((name) =>
      left.filter((key) => key.endsWith(name)),
    ) as [string[], string[]];
    const { length } = await stage.topology.primaries();
    expect(memberLists).toHaveLength(length);
    for (const key of backups)
      expect((await client.hkeys(key)).filter((field) => !field.startsWith('\0'))).toEqual([]);
    await Promise.all([ours.close(), theirs.close()]);
    for (const key of memberLists) expect(await client.hkeys(key)).toEqual(['\0head']);
    const others = left.filter((name) => ![...backups, ...memberLists].includes(name));
    expect(others).not.toEqual([]);
    for (const key of others) {
      expect(await client.hkeys(key)).toEqual(['\0fence']);
      expect(await client.pttl(key)).toBeGreaterThan(0);
      expect(await client.pttl(key)).toBeLessThan(60_000);
    }
  });

  it('opens no more connections or channels for more keys and waiters', async () => {
    const connections = async () =>
      (await stage.onPrimaries('CLIENT', 'LIST')).join('').trim().split('\n').length;
    const [ours, theirs] = await stage.pair();
    const before = await connections();
    const keys = times(200, (index) => `key:${index}`);
    const held = await ours.acquire(keys);
    const waiters = [...keys, ...keys].map((key) => theirs.withLock(key, () => {}));
    await queued(ours, 'key:199');
    await waitFor(async () => (await connections()) <= before, 'no more connections', 5000);
    const channels = await stage.onPrimaries('PUBSUB', 'CHANNELS', `${stage.prefix}*`);
    expect(channels.flat()).toHaveLength(2);
    await held.release();
    await Promise.all(waiters);
  });
}
