import {
  type FailoverMode,
  type Isolation,
  type ProxySet,
  type RedisServer,
  startCluster,
  startRedis,
  startSentinel,
} from '@app/dev-servers';
import type { TopologyName } from '../settings.js';
import type { Route } from '../worker/protocol.js';

/** What the faults need from Redis, however it is deployed. */
export interface Topology {
  /** Those that hold data. */
  readonly servers: RedisServer[];
  readonly sentinels: RedisServer[];
  /** `network` has a proxy for each server and each Sentinel. */
  routeThrough(network: ProxySet): Route;
  primaries(): Promise<RedisServer[]>;
  primaryOf(redisKey: string): Promise<RedisServer>;
  /** Whether clients can now find this server as the key's primary, and use it. May reject. */
  serves(server: RedisServer, redisKey: string): Promise<boolean>;
  /** Resolves when every server is up, in sync, and agreed on its role. */
  whole(): Promise<unknown>;
  failover?(redisKey: string, mode: FailoverMode): Promise<void>;
  /** Asks for a promotion now, without waiting for the primary's failure to be noticed. */
  promote?(replica: RedisServer): Promise<unknown>;
  isolatePrimary?(redisKey: string): Promise<Isolation>;
  migrateSlot?(redisKey: string, during: () => Promise<void>): Promise<void>;
  reshard?(source: RedisServer, target: RedisServer, slots: number): Promise<void>;
  stop(): Promise<void>;
}

export function startTopology(name: TopologyName): Promise<Topology> {
  return { single, sentinel, cluster }[name]();
}

async function single(): Promise<Topology> {
  const server = await startRedis();
  return {
    servers: [server],
    sentinels: [],
    routeThrough: ({ nodes }) => ({ options: nodes[0]! }),
    primaries: async () => [server],
    primaryOf: async () => server,
    serves: answersFor,
    whole: () => server.call('PING'),
    stop: () => server.stop(),
  };
}

async function sentinel(): Promise<Topology> {
  const set = await startSentinel();
  const { name, sentinels } = set.options;
  return {
    servers: set.servers,
    sentinels: set.sentinels,
    routeThrough: ({ natMap }) => ({
      options: {
        name,
        natMap,
        sentinels: sentinels.map(({ host, port }) => natMap[`${host}:${port}`]!),
      },
    }),
    primaries: async () => [await set.primary()],
    primaryOf: () => set.primary(),
    serves: async ({ port }) => {
      const asked = set.sentinels.map((one) =>
        one.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name),
      );
      return ((await Promise.all(asked)) as string[][]).every(
        ([, named]) => Number(named) === port,
      );
    },
    whole: () => set.whole(),
    failover: (_, mode) => set.failover(mode),
    promote: () => set.sentinels[0]!.call('SENTINEL', 'FAILOVER', name),
    isolatePrimary: () => set.isolatePrimary(),
    stop: () => set.stop(),
  };
}

async function cluster(): Promise<Topology> {
  const set = await startCluster({ partitionable: true });
  return {
    servers: set.servers,
    sentinels: [],
    routeThrough: ({ nodes, natMap }) => ({ nodes, natMap }),
    primaries: () => set.primaries(),
    primaryOf: (redisKey) => set.primaryOf(redisKey),
    serves: answersFor,
    whole: () => set.whole(),
    failover: (redisKey, mode) => set.failover(redisKey, mode),
    promote: (replica) => replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER'),
    isolatePrimary: (redisKey) => set.isolatePrimary(redisKey),
    reshard: (source, target, slots) => set.reshard(source, target, slots),
    migrateSlot: (redisKey, during) => set.migrateSlot(redisKey, during),
    stop: () => set.stop(),
  };
}

function answersFor(server: RedisServer, redisKey: string): Promise<boolean> {
  return server.call('EXISTS', redisKey).then(() => true);
}
