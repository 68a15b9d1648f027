import { type RedisServer, waitFor } from '@app/dev-servers';
import { Redis } from 'ioredis';
import { now } from '../clock.js';
import { redisKeyOf } from '../settings.js';
import type { Stage } from '../stage/stage.js';
import type { Inflict } from './strike.js';

const LEASE_COMMAND = /^(set|pexpire)$/i;
const RECONNECT_DELAY = 20;

/**
 * Gathers the evidence for uncovered findings. It watches the old primary with MONITOR during a
 * failover, and records each lease that it grants or renews after its replica has been promoted.
 * Only Sentinel needs this: in a Cluster the old primary takes no writes by then.
 */
export function watched(failover: Inflict): Inflict {
  return (strike) =>
    strike.stage.settings.topology === 'sentinel'
      ? recordRivalLeases(strike.stage, () => failover(strike))
      : failover(strike);
}

async function recordRivalLeases(
  { topology, settings, record }: Stage,
  failover: () => Promise<void>,
): Promise<void> {
  const [former] = await topology.primaries();
  const successor = topology.servers.find((server) => server !== former)!;
  const leases: { key: string; at: number }[] = [];
  const client = new Redis(former!.url, {
    lazyConnect: true,
    retryStrategy: () => RECONNECT_DELAY,
  });
  const monitor = await client.monitor();
  // The server may be killed, and is then watched again once it is back.
  monitor.on('error', () => undefined);
  monitor.on('monitor', (unixTime: string, [command = '', redisKey]: string[], source: string) => {
    const key = settings.keys.find((candidate) => redisKeyOf(candidate) === redisKey);
    // What a demoted server replicates does not come from a script.
    if (key === undefined || source !== 'lua' || !LEASE_COMMAND.test(command)) return;
    leases.push({ key, at: now() - (Date.now() - 1_000 * Number(unixTime)) });
  });
  try {
    const [promotedAt] = await Promise.all([promotionOf(successor), failover()]);
    for (const { key, at } of leases) {
      if (at >= promotedAt) record({ type: 'rival-lease', key, at, promotedAt });
    }
  } finally {
    monitor.disconnect();
  }
}

/** The last moment at which the server was known to be a replica still. */
async function promotionOf(server: RedisServer): Promise<number> {
  let replicaAt = now();
  await waitFor(async () => {
    const askedAt = now();
    const [role] = (await server.call('ROLE')) as [string];
    if (role !== 'master') replicaAt = askedAt;
    return role === 'master';
  }, 'the replica to be promoted');
  return replicaAt;
}
