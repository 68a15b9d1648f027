import {
  startCluster,
  startProxy,
  startRedis,
  startReplica,
  type RedisServer,
} from '@app/dev-servers';
import { Redis } from 'ioredis';
import { now } from '../clock.js';
import type { RedisAddress } from '../contenders/contender.js';
import { sum, summarize } from './statistics.js';

export type Topology = 'single' | 'evicting' | 'replicated' | 'distant' | 'cluster';

/** As on the large hosted services. The memory never fills, so this is the cost of being ready. */
const MAY_EVICT = ['--maxmemory', '1gb', '--maxmemory-policy', 'volatile-lru'];

export interface RedisUsage {
  readonly cpuMicroseconds: number;
  /** Without the time that Redis spends on its sockets. */
  readonly scriptMicroseconds: number;
  readonly waitCommands: number;
  readonly replicatedBytes: number;
}

/** The private Redis servers of one workload. */
export class Site implements AsyncDisposable {
  private constructor(
    readonly address: RedisAddress,
    private readonly primaries: readonly RedisServer[],
    private readonly parts: readonly { stop(): Promise<void> }[],
  ) {}

  static async open(topology: Topology): Promise<Site> {
    if (topology === 'cluster') {
      const cluster = await startCluster({ replicas: 0 });
      const address = { url: cluster.servers[0]!.url, isCluster: true };
      return new Site(address, cluster.servers, [cluster]);
    }
    const redis = await startRedis({ args: topology === 'evicting' ? MAY_EVICT : [] });
    const address = { url: redis.url, isCluster: false };
    switch (topology) {
      case 'single':
      case 'evicting':
        return new Site(address, [redis], [redis]);
      case 'replicated':
        return new Site(address, [redis], [redis, await startReplica(redis)]);
      case 'distant': {
        const proxy = await startProxy(redis.port);
        proxy.delay(0.5); // Each way.
        return new Site({ ...address, url: proxy.url }, [redis], [redis, proxy]);
      }
    }
  }

  /** What the primaries spent, together, while `action` ran. */
  async meter<Result>(action: () => Promise<Result>): Promise<[Result, RedisUsage]> {
    const before = await this.usage();
    const result = await action();
    const after = await this.usage();
    const spent = (field: keyof RedisUsage): number => after[field] - before[field];
    const usage = {
      cpuMicroseconds: spent('cpuMicroseconds'),
      scriptMicroseconds: spent('scriptMicroseconds'),
      waitCommands: spent('waitCommands'),
      replicatedBytes: spent('replicatedBytes'),
    };
    return [result, usage];
  }

  /** The median time of a PING, as a contender would see it. */
  async roundTrip(): Promise<number> {
    const client = new Redis(this.address.url);
    const times: number[] = [];
    while (times.length < 100) {
      const sentAt = now();
      await client.ping();
      times.push(now() - sentAt);
    }
    client.disconnect();
    return summarize(times).median;
  }

  async version(): Promise<string> {
    const info = String(await this.primaries[0]!.call('INFO', 'server'));
    const valkey = /^valkey_version:(\S+)/m.exec(info);
    return valkey ? `Valkey ${valkey[1]}` : `Redis ${/^redis_version:(\S+)/m.exec(info)![1]}`;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.parts.map((part) => part.stop()));
  }

  private async usage(): Promise<RedisUsage> {
    const replies = await Promise.all(this.primaries.map((server) => server.call('INFO', 'all')));
    const info = replies.join('\n');
    const total = (pattern: RegExp): number =>
      sum([...info.matchAll(pattern)].map(([, value]) => Number(value)));
    return {
      cpuMicroseconds: total(/^used_cpu_(?:sys|user):([\d.]+)/gm) * 1e6,
      scriptMicroseconds: total(/^cmdstat_eval(?:sha)?:calls=\d+,usec=(\d+)/gm),
      replicatedBytes: total(/^master_repl_offset:(\d+)/gm),
      waitCommands: total(/^cmdstat_wait:calls=(\d+)/gm),
    };
  }
}
