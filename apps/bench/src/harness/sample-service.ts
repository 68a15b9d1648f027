import {
  startNodeProcess,
  startPostgres,
  type NodeProcess,
  type PostgresServer,
} from '@app/dev-servers';
import { inRepository } from '../repository.js';
import { sum } from './statistics.js';

const ENTRY = 'dist/apps/points-service/apps/points-service/src/main.js';

/** The totals of a histogram, so far. */
export interface Timed {
  readonly milliseconds: number;
  readonly count: number;
}

/** One process of the sample, with a PostgreSQL of its own. */
export class SampleService implements AsyncDisposable {
  private constructor(
    readonly url: string,
    private readonly service: NodeProcess,
    private readonly postgres: PostgresServer,
  ) {}

  static async start(redisUrl: string): Promise<SampleService> {
    const postgres = await startPostgres();
    const env = { HOST: '127.0.0.1', PORT: '0', REDIS_URL: redisUrl, DATABASE_URL: postgres.url };
    const service = startNodeProcess(inRepository(ENTRY), { env });
    try {
      const [, url] = await service.waitForOutput(/listening on (http:\/\/[\d.]+:\d+)/);
      return new SampleService(url!, service, postgres);
    } catch (error) {
      await Promise.all([service.stop(), postgres.stop()]);
      throw error;
    }
  }

  async balanceOf(userId: string): Promise<number> {
    const response = await fetch(`${this.url}/users/${userId}/points`);
    return ((await response.json()) as { balance: number }).balance;
  }

  async lockTimes(): Promise<Record<'wait' | 'hold', Timed>> {
    const metrics = await (await fetch(`${this.url}/metrics`)).text();
    const total = (series: string): number => {
      const lines = [...metrics.matchAll(new RegExp(`^${series}(?:\\{.*\\})? (\\S+)`, 'gm'))];
      if (lines.length === 0) throw new Error(`The sample's /metrics has no ${series}`);
      return sum(lines.map(([, value]) => Number(value)));
    };
    const timed = (histogram: string): Timed => ({
      milliseconds: 1000 * total(`${histogram}_sum`),
      count: total(`${histogram}_count`),
    });
    return { wait: timed('lock_wait_duration'), hold: timed('lock_hold_duration') };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.service.stop();
    await this.postgres.stop();
  }
}
