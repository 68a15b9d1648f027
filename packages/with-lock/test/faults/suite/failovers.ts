import type { FailoverMode } from '@app/dev-servers';
import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { failureOf, queued, SLACK } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import { expectWakeUps } from '../../support/wake-ups.js';

const FAILOVER_TIMEOUT = 90_000;

/** @param failOver Replaces the primary of the key `'key'`. */
export function failovers(
  stage: RedisStage,
  failOver: (mode: FailoverMode) => Promise<void>,
): void {
  /** Leaves the replicas as they would be had the last writes never reached them. */
  async function emptyReplicas() {
    const primaries = await stage.topology.primaries();
    for (const replica of stage.topology.servers.filter((server) => !primaries.includes(server))) {
      await replica.call('CONFIG', 'SET', 'replica-read-only', 'no');
      await replica.call('FLUSHALL');
      await replica.call('CONFIG', 'SET', 'replica-read-only', 'yes');
    }
  }

  it(
    'has never two holders when a crash loses the lease, and then resumes',
    async () => {
      const restartGrace = 2000;
      const [ours, theirs] = await stage.pair({ ttl: 600_000, restartGrace, wait: Infinity });
      const held = await (
        await stage.app({ ttl: 600_000, restartGrace, confirmReplicas: 1 })
      ).acquire('key');
      await emptyReplicas();
      const entry = theirs.withLock('key', ({ fence }) => ({
        fence,
        at: performance.now(),
        holderKnew: held.signal.aborted,
      }));
      const notice = waitFor(
        () => stage.logsLike(/failed over/).length > 0 && performance.now(),
        'an app to notice the failover',
        FAILOVER_TIMEOUT,
      );
      const [{ fence, at, holderKnew }, noticedAt] = await Promise.all([
        entry,
        notice,
        failOver('crash'),
      ]);
      expect(holderKnew).toBe(true);
      expect(at - noticedAt).toBeGreaterThan(restartGrace - SLACK);
      expect(fence).toBeGreaterThan(held.fence);
      await failureOf(held.release(), LockLostError);
      await expectWakeUps(ours, theirs);
    },
    FAILOVER_TIMEOUT,
  );

  it(
    'leaves a holder the lease that the new primary has, and then serves its waiter',
    async () => {
      const options = { ttl: 60_000, restartGrace: 500, wait: Infinity, confirmReplicas: 1 };
      const [ours, theirs] = await stage.pair(options);
      const held = await ours.acquire('key');
      const waiter = theirs.withLock('key', ({ fence }) => fence);
      await queued(ours, 'key');
      await failOver('manual');
      expect(await Promise.race([waiter, ours.inspect('key')])).toMatchObject({ key: 'key' });
      await held.release();
      expect(await waiter).toBeGreaterThan(held.fence);
    },
    FAILOVER_TIMEOUT,
  );
}
