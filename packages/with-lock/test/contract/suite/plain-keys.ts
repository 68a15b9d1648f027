import { expect, it } from '@jest/globals';
import { isFree, queued } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import { median } from '../../support/wake-ups.js';

const DELETE_IF_OWNER = `
if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0`;

export function plainKeys(stage: RedisStage): void {
  /** The lock that a program in any language can take. */
  function foreignLock() {
    const client = stage.client();
    const key = `${stage.prefix}key`;
    return {
      take: async () => (await client.set(key, 'theirs', 'EX', 60, 'NX')) === 'OK',
      release: () => client.eval(DELETE_IF_OWNER, 1, key, 'theirs'),
    };
  }

  it('holds a string with an expiry, which excludes a SET NX client', async () => {
    const foreign = foreignLock();
    const held = await (await stage.app()).acquire('key');
    expect(await stage.command('TYPE', 'key')).toBe('string');
    expect(await stage.command('PTTL', 'key')).toBeGreaterThan(0);
    expect([await foreign.take(), await foreign.release()]).toEqual([false, 0]);
    await held.release();
    expect(await foreign.take()).toBe(true);
  });

  it("is excluded by a SET NX client, and never touches that client's lease", async () => {
    const locks = await stage.app();
    await foreignLock().take();
    expect(await locks.tryAcquire(['a', 'key'], { wait: 100 })).toBeNull();
    expect(await stage.command('GET', 'key')).toBe('theirs');
    expect(await locks.inspect('key')).toMatchObject({
      holder: 'unknown',
      expiresIn: expect.closeTo(60_000, -4),
    });
  });

  it("notices a SET NX client's release within 100 ms", async () => {
    const locks = await stage.app();
    const foreign = foreignLock();
    const delays = [];
    for (let round = 0; round < 7; round++) {
      expect(await foreign.take()).toBe(true);
      const granted = locks.withLock('key', () => performance.now());
      await queued(locks, 'key');
      await foreign.release();
      const releasedAt = performance.now();
      delays.push((await granted) - releasedAt);
    }
    expect(median(delays)).toBeLessThan(100);
  });

  it('takes a key of another type for busy, and serves the keys batched with it', async () => {
    const locks = await stage.app();
    await stage.command('RPUSH', '{slot}list', 'data');
    const free = await Promise.all(['a', 'list', 'z'].map((key) => isFree(locks, `{slot}${key}`)));
    expect(free).toEqual([true, false, true]);
    expect(await stage.command('LRANGE', '{slot}list', 0, -1)).toEqual(['data']);
  });
}
