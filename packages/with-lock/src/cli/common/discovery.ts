import { Cluster, type RedisOptions } from 'ioredis';
import { quote } from '../../common/text.js';
import { keepName } from '../../redis/client/source/node-redis-groups.js';
import { UsageError } from './exit.js';
import type { Invocation } from './invocation.js';
import { Probe } from './probe.js';

const DEFAULT_PORT = 6379;

/** Asks the first server that answers what kind it is, and gives the settings that lead to its locks. */
export async function discover(invocation: Invocation): Promise<RedisOptions | Cluster> {
  const failures: string[] = [];
  for (const server of invocation.servers) {
    const probe = new Probe(server, invocation.timeout);
    try {
      return await settingsFor(probe, server, invocation);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      failures.push(unusable(server, error as Error).message);
    } finally {
      probe.close();
    }
  }
  throw new Error(failures.join('; '));
}

export function unusable({ host, port = DEFAULT_PORT }: RedisOptions, cause: Error): Error {
  return new Error(`Can't use Redis at ${host}:${port}: ${cause.message.trim()}`);
}

async function settingsFor(
  probe: Probe,
  server: RedisOptions,
  { command, master, sentinelPassword, timeout }: Invocation,
): Promise<RedisOptions | Cluster> {
  const mode = await probe.mode(sentinelPassword);
  if (mode === 'sentinel') {
    const name = master ?? (await onlyName(probe));
    const address = await findPrimary(probe, name);
    // `check` takes locks, so it connects through the Sentinel as an app does: a grant counts only
    // if the Sentinels confirm the primary. The other commands go straight to the primary.
    return { ...server, ...(command === 'check' ? throughSentinel(server, name, probe) : address) };
  }
  if (master !== undefined) throw new UsageError('--master needs the URL of a Sentinel.');
  if (mode !== 'cluster') return server;
  const { host, port, username, password, db, tls, family, keyPrefix } = server;
  return new Cluster([{ host, port }], {
    lazyConnect: true,
    keyPrefix,
    redisOptions: { username, password, db, tls, family },
    dnsLookup: keepName,
    slotsRefreshTimeout: timeout,
  });
}

function throughSentinel(
  { host, port, tls }: RedisOptions,
  name: string,
  { login }: Probe,
): RedisOptions {
  return {
    name,
    sentinels: [{ host, port: port ?? DEFAULT_PORT }],
    sentinelUsername: login.username,
    sentinelPassword: login.password,
    sentinelTLS: tls as RedisOptions['sentinelTLS'],
    enableTLSForSentinelMode: tls !== undefined,
  };
}

async function findPrimary(sentinel: Probe, name: string): Promise<RedisOptions> {
  const address = await sentinel.primaryAddress(name);
  if (address) return address;
  throw new UsageError(`--master is wrong. ${watched(await sentinel.primaryNames())}`);
}

async function onlyName(sentinel: Probe): Promise<string> {
  const names = await sentinel.primaryNames();
  if (names.length === 1) return names[0] as string;
  throw new UsageError(`Name a primary with --master. ${watched(names)}`);
}

function watched(names: string[]): string {
  return `This Sentinel watches ${names.toSorted().map(quote).join(', ') || 'none'}.`;
}
