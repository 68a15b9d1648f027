import { once } from 'node:events';
import { Cluster, Redis } from 'ioredis';
import type { LockClient, RedisAddress, Setting } from './contender.js';

let sent = 0;

// Every ioredis connection of this process passes here: duplicates, pipelines and Cluster nodes too.
// oxlint-disable-next-line typescript/unbound-method
const { sendCommand } = Redis.prototype;
Redis.prototype.sendCommand = function (this: Redis, command, stream): unknown {
  sent += 1;
  return sendCommand.call(this, command, stream);
};

export function commandsSent(): number {
  return sent;
}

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
  return { withLock, commandsSent, close: async () => client.disconnect() };
}
