import type { RedisServer } from './redis-server.js';

/** Starts servers side by side and joins them with `assemble`. Stops them all if anything fails. */
export async function startGroup<T>(
  count: number,
  start: () => Promise<RedisServer>,
  assemble: (servers: RedisServer[]) => Promise<T>,
): Promise<T> {
  const starts = Array.from({ length: count }, start);
  try {
    return await assemble(await Promise.all(starts));
  } catch (error) {
    await Promise.allSettled(starts.map(async (server) => (await server).stop()));
    throw error;
  }
}

export async function stopAll(servers: readonly { stop(): Promise<void> }[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()));
}

export async function holdsForAll<T>(
  items: readonly T[],
  condition: (item: T) => Promise<boolean>,
): Promise<boolean> {
  return (await Promise.all(items.map(condition))).every(Boolean);
}

export function serverOn(port: number, servers: readonly RedisServer[]): RedisServer {
  const server = servers.find((candidate) => candidate.port === port);
  if (!server) throw new Error(`No server of this set has port ${port}.`);
  return server;
}
