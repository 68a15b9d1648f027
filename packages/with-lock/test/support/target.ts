import type { ClusterNode, ClusterOptions, RedisOptions } from 'ioredis';
import { Cluster, Redis } from 'ioredis';

/** How to reach a Redis, as plain data that can be sent to another process. */
export type Target = RedisOptions | { nodes: ClusterNode[]; options?: ClusterOptions };

/** Adds options for each connection, where ioredis expects them. */
export function withOptions(target: Target, more: RedisOptions): Target {
  if (!('nodes' in target)) return { ...target, ...more };
  const redisOptions = { ...target.options?.redisOptions, ...more };
  return { ...target, options: { ...target.options, redisOptions } };
}

/** What a user would pass as the option `redis`. It opens no connection. */
export function sourceOf(target: Target): RedisOptions | Cluster {
  if (!('nodes' in target)) return target;
  return new Cluster(target.nodes, { ...target.options, lazyConnect: true });
}

/** An ordinary client, which connects at its first command. */
export function clientOf(target: Target): Redis | Cluster {
  const source = sourceOf(target);
  const client = source instanceof Cluster ? source : new Redis({ ...source, lazyConnect: true });
  // Its commands reject too.
  client.on('error', () => undefined);
  return client;
}
