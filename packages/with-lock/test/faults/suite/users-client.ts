import { inspect } from 'node:util';
import { expect, it } from '@jest/globals';
import { LockUnavailableError } from 'nestjs-with-lock';
import { expectRising, failureOf, fenceFrom, isFree } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import { withOptions } from '../../support/target.js';

export function usersClient(stage: RedisStage): void {
  it('is neither closed nor reconfigured, and may be blocked meanwhile', async () => {
    const client = stage.client();
    await client.ping();
    const settings = () => inspect([client.options, client.eventNames()], { depth: 3 });
    const before = settings();
    const blocked = client.blpop('jobs', 0);
    const locks = await stage.app({ redis: client });
    expect(await isFree(locks, 'key')).toBe(true);
    await locks.close();
    await stage.client().rpush('jobs', 'job');
    expect(await blocked).toEqual(['jobs', 'job']);
    expect(settings()).toBe(before);
  });

  it('is not connected if it is lazy', async () => {
    const client = stage.client();
    expect(await isFree(await stage.app({ redis: client }), 'key')).toBe(true);
    expect(client.status).toBe('wait');
  });

  it('has its keyPrefix put before the prefix, once', async () => {
    const redis = stage.client(withOptions(stage.topology.target(), { keyPrefix: 'app:' }));
    const locks = await stage.app({ redis });
    await locks.acquire('key');
    expect(await stage.client().exists(`app:${stage.prefix}key`)).toBe(1);
    expect(await isFree(await stage.app({ prefix: `app:${stage.prefix}` }), 'key')).toBe(false);
    expect(await locks.list()[Symbol.asyncIterator]().next()).toMatchObject({
      value: { key: 'key' },
    });
  });

  it('may ask for stringNumbers and auto-pipelining', async () => {
    const locks = await stage.appWith({ stringNumbers: true, enableAutoPipelining: true });
    const first = await fenceFrom(locks, 'key');
    expectRising([first, (await locks.acquire('key')).fence]);
    expect((await locks.inspect('key'))?.expiresIn).toEqual(expect.any(Number));
    expect(await isFree(await stage.app(), 'key')).toBe(false);
  });

  it('has a wrong password named as the cause, and shown nowhere', async () => {
    const password = 'a-wrong-secret';
    const locks = await stage.appWith({ password }, { redisTimeout: 600, wait: 0 });
    const calls = [locks.acquire('key'), locks.inspect('key')];
    const errors = await Promise.all(calls.map((call) => failureOf(call, LockUnavailableError)));
    const shown = inspect([errors, stage.logs], { depth: null, showHidden: true });
    expect(shown).toMatch(/WRONGPASS|NOAUTH/);
    expect(shown).not.toContain(password);
  });
}
