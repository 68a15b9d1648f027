import type { FailoverMode } from '@app/dev-servers';
import { it } from '@jest/globals';
import type { RedisStage } from '../../support/redis-stage.js';
import { expectLocksToSurvive } from './data-loss.js';

/** Leaves the replicas as they would be had the last writes never reached them. */
export async function emptyReplicas(stage: RedisStage): Promise<void> {
  const primaries = await stage.topology.primaries();
  for (const replica of stage.topology.servers.filter((server) => !primaries.includes(server))) {
    await replica.call('CONFIG', 'SET', 'replica-read-only', 'no');
    await replica.call('FLUSHALL');
    await replica.call('CONFIG', 'SET', 'replica-read-only', 'yes');
  }
}

/** @param failOver Replaces the primary of the key `'key'`. */
export function failovers(
  stage: RedisStage,
  failOver: (mode: FailoverMode) => Promise<void>,
): void {
  it.each(['crash', 'manual'] as const)(
    'leaves every kind of holder its lock through a %s failover that loses the leases',
    (mode) =>
      expectLocksToSurvive(stage, { ttl: 60_000, restartGrace: 12_000 }, async () => {
        await emptyReplicas(stage);
        await failOver(mode);
      }),
  );
}
