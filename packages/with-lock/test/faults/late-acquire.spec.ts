import { describe, expect, it } from '@jest/globals';
import { LockCancelledError } from 'nestjs-with-lock';
import { startDetour } from '../support/detour.js';
import { failureOf, isFree } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';

describe('an acquire that lands late, over an old socket', () => {
  const stage = new RedisStage(single);

  async function appOnDetour() {
    const detour = await startDetour(stage.topology.server.port);
    stage.afterTest(() => detour.stop());
    const locks = await stage.app({ redis: detour.url, ttl: 600_000 });
    return { locks, diverted: detour.divert(`${stage.prefix}key`) };
  }

  it('takes nothing after its call has ended', async () => {
    const { locks, diverted } = await appOnDetour();
    await locks.withLock('key', () => {});
    await (
      await diverted
    )();
    expect(await locks.inspect('key')).toBeNull();
  });

  it('takes nothing after its call has given up', async () => {
    const { locks, diverted } = await appOnDetour();
    const controller = new AbortController();
    const call = locks.acquire('key', { signal: controller.signal });
    const deliver = await diverted;
    controller.abort();
    await failureOf(call, LockCancelledError);
    await locks.withLock('key', () => {});
    await deliver();
    expect(await locks.inspect('key')).toBeNull();
  });

  it('leaves no waiter in the queue', async () => {
    const rival = await stage.app();
    const { locks, diverted } = await appOnDetour();
    await locks.withLock('key', () => {});
    await (
      await diverted
    )();
    expect(await isFree(rival, 'key')).toBe(true);
  });

  it('does not disturb the lease that its call got on the second try', async () => {
    const { locks, diverted } = await appOnDetour();
    const held = await locks.acquire('key');
    const token = await stage.command('GET', 'key');
    await (
      await diverted
    )();
    expect(await stage.command('GET', 'key')).toBe(token);
    await held.release();
  });
});
