import { startCluster, startProxy, startRedis, type RedisServer } from '@app/dev-servers';
import type { RedisAddress } from '../contenders/contender.js';
import { sum } from './statistics.js';

export type Topology = 'single' | 'distant' | 'cluster';

/** The private Redis servers of one workload. */
export class Site implements AsyncDisposable {
  private constructor(
    readonly address: RedisAddress,
    private readonly primaries: readonly RedisServer[],
    private readonly parts: readonly { stop(): Promise<void> }[],
  ) {}

  static async open(topology: Topology = 'single'): Promise<Site> {
    if (topology === 'cluster') {
      const cluster = await startCluster({ replicas: 0 });
      const address = { url: cluster.servers[0]!.url, isCluster: true };
      return new Site(address, cluster.servers, [cluster]);
    }
    const redis = await startRedis();
    if (topology === 'single')
      return new Site({ url: redis.url, isCluster: false }, [redis], [redis]);
    const proxy = await startProxy(redis.port);
    proxy.delay(0.5); // Each way.
    return new Site({ url: proxy.url, isCluster: false }, [redis], [redis, proxy]);
  }

  /** Also gives the CPU time that the primaries spent together meanwhile, in microseconds. */
  async meter<Result>(action: () => Promise<Result>): Promise<[Result, redisCpu: number]> {
    const before = await this.cpuTime();
    const result = await action();
    return [result, (await this.cpuTime()) - before];
  }

  async version(): Promise<string> {
    const info = String(await this.primaries[0]!.call('INFO', 'server'));
    const valkey = /^valkey_version:(\S+)/m.exec(info);
    return valkey ? `Valkey ${valkey[1]}` : `Redis ${/^redis_version:(\S+)/m.exec(info)![1]}`;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.parts.map((part) => part.stop()));
  }

  private async cpuTime(): Promise<number> {
    const replies = await Promise.all(this.primaries.map((server) => server.call('INFO', 'cpu')));
    const times = replies.join('\n').matchAll(/^used_cpu_(?:sys|user):([\d.]+)/gm);
    return sum([...times].map(([, seconds]) => Number(seconds))) * 1e6;
  }
}
