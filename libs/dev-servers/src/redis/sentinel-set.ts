import { Redis } from 'ioredis';
import { freePort } from '../free-port.js';
import { type Address, addressOf, LOOPBACK } from '../loopback.js';
import { waitFor } from '../wait-for.js';
import { RedisServer, startRedis } from './redis-server.js';
import {
  type FailoverMode,
  isInSync,
  type Isolation,
  type ReplicationOptions,
} from './replication.js';
import { monitor, primaryPortSeenBy, seesWholeSet, SENTINEL_COUNT, SET_NAME } from './sentinel.js';
import { holdsForAll, serverOn, startGroup, stopAll } from './server-group.js';

/** A primary and its replicas, watched by three Sentinels. The Sentinels have no password. */
export function startSentinel(options: ReplicationOptions = {}): Promise<SentinelSet> {
  const { replicas = 1, password } = options;
  const startData = (): Promise<RedisServer> => startRedis({ password });
  const startWatcher = (): Promise<RedisServer> => RedisServer.start('sentinel', {});
  return startGroup(1 + replicas, startData, (servers) =>
    startGroup(SENTINEL_COUNT, startWatcher, async (sentinels) => {
      const primary = servers[0]!;
      for (const replica of servers.slice(1)) await follow(replica, primary);
      for (const [rank, sentinel] of sentinels.entries()) await monitor(sentinel, rank, primary);
      const set = new SentinelSet(servers, sentinels, password);
      await set.whole();
      return set;
    }),
  );
}

export class SentinelSet {
  /** For `new Redis(options)`. */
  readonly options: { sentinels: Address[]; name: string; password?: string };

  constructor(
    /** The primary and the replicas, in an order that a failover does not change. */
    readonly servers: RedisServer[],
    readonly sentinels: RedisServer[],
    password: string | undefined,
  ) {
    this.options = {
      sentinels: sentinels.map(addressOf),
      name: SET_NAME,
      ...(password !== undefined && { password }),
    };
  }

  async primary(): Promise<RedisServer> {
    return serverOn(await primaryPortSeenBy(this.sentinels[0]!), this.servers);
  }

  /** Resolves when a new primary serves and the set is whole again. */
  async failover(mode: FailoverMode): Promise<void> {
    if (this.servers.length === 1) throw new Error('A failover needs a replica.');
    const former = await this.whole();
    if (mode === 'crash') await former.kill();
    const successor = await waitFor(async () => {
      const primary = await this.primary();
      if (primary !== former) return primary;
      // Refused while one is in progress, and needed again if that one is given up.
      if (mode === 'manual') await this.sentinels[0]!.call('SENTINEL', 'FAILOVER', SET_NAME);
      return undefined;
    }, 'Sentinel to promote a replica');
    if (mode === 'crash') {
      await former.restart();
      await follow(former, successor);
    }
    await this.whole();
  }

  /** One more Sentinel, which the others come to list. The caller stops it. */
  async addSentinel(): Promise<RedisServer> {
    const sentinel = await RedisServer.start('sentinel', {});
    await monitor(sentinel, SENTINEL_COUNT, await this.primary());
    return sentinel;
  }

  /** Cuts the primary off from its replicas and the Sentinels, by moving it to another port. */
  async isolatePrimary(): Promise<Isolation> {
    const primary = await this.whole();
    const port = await freePort();
    const admin = new Redis(primary.url, { retryStrategy: null });
    // A command rejects too.
    admin.on('error', () => undefined);
    await admin.config('SET', 'port', port);
    await admin.call('CLIENT', 'KILL', 'TYPE', 'replica');
    const clients = String(await admin.call('CLIENT', 'LIST'));
    for (const [, id] of clients.matchAll(/^id=(\d+) .* name=sentinel-/gm)) {
      await admin.call('CLIENT', 'KILL', 'ID', id!);
    }
    const heal = async (): Promise<void> => {
      await admin.config('SET', 'port', primary.port).finally(() => admin.disconnect());
      await this.whole();
    };
    return { port, heal };
  }

  /** Gives the primary, once every replica is in sync with it and every Sentinel knows that. */
  whole(): Promise<RedisServer> {
    return waitFor(async () => {
      const primary = await this.primary();
      const replicas = this.servers.filter((server) => server !== primary);
      return (
        (await holdsForAll(replicas, (replica) => isInSync(replica, primary))) &&
        (await holdsForAll(this.sentinels, (one) => seesWholeSet(one, primary, replicas.length))) &&
        primary
      );
    }, 'the Sentinel set to be whole');
  }

  stop(): Promise<void> {
    return stopAll([...this.sentinels, ...this.servers]);
  }
}

async function follow(replica: RedisServer, primary: RedisServer): Promise<void> {
  await replica.call('REPLICAOF', LOOPBACK, primary.port);
}
