import { type RedisServer, waitFor } from '@app/dev-servers';
import { Redis } from 'ioredis';
import { now } from '../clock.js';
import { redisKeyOf } from '../settings.js';
import type { Stage } from '../stage/stage.js';

const LEASE_COMMAND = /^(set|pexpire)$/i;

/**
 * Gathers the evidence for an uncovered overlap. It watches the old primary with MONITOR during a
 * failover, and records each lease that it grants or renews after its replica has been promoted.
 */
export async function recordRivalLeases(
  { topology, settings, record }: Stage,
  failover: () => Promise<void>,
): Promise<void> {
  const [former] = await topology.primaries();
  const successor = topology.servers.find((server) => server !== former)!;
  const leases: { key: string; at: number }[] = [];
  const client = new Redis(former!.url, { lazyConnect: true, retryStrategy: null });
  const monitor = await client.monitor();
  // Sentinel closes this connection at the moment that it demotes the server.
  monitor.on('error', () => undefined);
  monitor.on('monitor', (unixTime: string, [command = '', redisKey]: string[]) => {
    const key = settings.keys.find((candidate) => redisKeyOf(candidate) === redisKey);
    if (key === undefined || !LEASE_COMMAND.test(command)) return;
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
