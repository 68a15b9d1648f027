import { type RedisServer, waitFor } from '@app/dev-servers';
import type { Topology } from '../stage/topology.js';
import type { Strike } from './strike.js';

// On loopback a replica is never behind, and a crash takes longer to notice than a lease lasts. So
// this fault keeps the lease from the replica, and promotes it while the lease is still running.

export async function starveReplica(topology: Topology, redisKey: string): Promise<void> {
  await topology.whole();
  const replica = await replicaOf(await topology.primaryOf(redisKey), topology);
  await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
  await replica.call('CLIENT', 'KILL', 'TYPE', 'master');
}

export async function promoteStarvedReplica({ stage, redisKey }: Strike): Promise<void> {
  const { topology } = stage;
  const former = await topology.primaryOf(redisKey);
  const replica = await replicaOf(former, topology);
  await former.kill();
  await replica.call('CONFIG', 'SET', 'masterauth', '');
  try {
    await waitFor(async () => {
      if ((await topology.primaryOf(redisKey)) === replica) return true;
      await topology.promote!(replica);
      return false;
    }, 'the replica to be promoted');
  } finally {
    await former.restart();
  }
  await topology.whole();
}

async function replicaOf(primary: RedisServer, topology: Topology): Promise<RedisServer> {
  for (const server of topology.servers) {
    const [role, , port] = (await server.call('ROLE')) as unknown[];
    if (role === 'slave' && port === primary.port) return server;
  }
  throw new Error(`The primary on port ${primary.port} has no replica.`);
}
