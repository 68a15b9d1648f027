import { once } from 'node:events';
import { Cluster, Redis } from 'ioredis';
import type { LockClient, RedisAddress, Setting } from './contender.js';

export async function openClient(
  { url, isCluster }: RedisAddress,
  { autoPipelining = false }: Setting,
): Promise<Redis | Cluster> {
  const options = { enableAutoPipelining: autoPipelining };
  const client = isCluster ? new Cluster([url], options) : new Redis(url, options);
  await once(client, 'ready');
  return client;
}

/** The contender whose only resource is `client`. */
export function lockClientOn(
  client: Redis | Cluster,
  withLock: LockClient['withLock'],
): LockClient {
  return { withLock, close: async () => client.disconnect() };
}
