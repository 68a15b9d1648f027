import { expect, it } from '@jest/globals';
import { LockBusyError } from 'nestjs-with-lock';
import { LockProcess } from '../support/lock-process.js';
import { failureOf, fenceFrom, isFree, queued } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';
import { buildRelease } from './release.js';

for (const version of ['0.1.0', '0.2.0']) {
  const release = buildRelease(version);
  release.describe(`what a process of ${version} has left in Redis`, () => {
    const stage = new RedisStage(single);

    async function oldProcess() {
      const options = { prefix: stage.prefix, ttl: 600_000, wait: 600_000 };
      const old = await LockProcess.start(stage.topology.target(), options, release.library);
      stage.afterTest(() => old.kill());
      return old;
    }

    it('holds its key and its minHold, and its fences stay behind the new ones', async () => {
      const old = await oldProcess();
      await old.run('acquire', 'reserved', { minHold: 60_000 });
      await old.run('release');
      const fence = await old.run('acquire', 'key', {});
      await old.kill();

      const locks = await stage.app();
      expect(await isFree(locks, 'key')).toBe(false);
      expect((await locks.inspect('key'))?.holder).toMatch(new RegExp(`:${old.pid}$`));
      const { retryAfter } = await failureOf(locks.acquire('reserved', { wait: 0 }), LockBusyError);
      expect(retryAfter).toBeGreaterThan(30_000);
      expect(await locks.forceRelease('key')).toBe(true);
      expect(await fenceFrom(locks, 'key')).toBeGreaterThan(fence);
    });

    it('keeps its place in a queue, until that place runs out', async () => {
      const [locks, old] = await Promise.all([stage.app(), oldProcess()]);
      const held = await locks.acquire('key');
      void old.run('acquire', 'key', {});
      await queued(locks, 'key');
      await old.kill();
      const queue = await stage.topology.server.call(
        'HGET',
        `${stage.prefix}\0state`,
        `${stage.prefix}key`,
      );
      const placeEnds = Number(new RegExp(`:${old.pid}:\\S+=(\\d+)$`).exec(String(queue))![1]);

      await held.release();
      // A fence is the time of its grant.
      expect(await fenceFrom(locks, 'key')).toBeGreaterThanOrEqual(placeEnds);
    });

    if (version === '0.1.0') return;

    it('keeps its permit on a shared key, and its ticket', async () => {
      const old = await oldProcess();
      const limited = { limit: 2, wait: 0 };
      await old.run('share', 'shared', limited);
      await old.run('acquire', 'key', {});
      const ticket = await old.run('detach');
      await old.kill();

      const locks = await stage.app();
      await locks.acquire('shared', limited);
      expect(await locks.tryAcquire('shared', limited)).toBeNull();
      expect(await isFree(locks, 'key')).toBe(false);
      await (await locks.resume(ticket))!.release();
      expect(await isFree(locks, 'key')).toBe(true);
    });
  });
}
