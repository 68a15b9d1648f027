import type { RedisOptions } from 'ioredis';
import { ignore } from '../../common/ignore.js';
import { Connection } from '../client/connection.js';
import { readPairs, type NamedValues } from '../client/replies.js';

const SENTINEL_PORT = 26_379;

export type SentinelAddress = NonNullable<RedisOptions['sentinels']>[number];

/** What one Sentinel last said. */
export interface SentinelReport {
  readonly askedAt: number;
  /** The primary's `host:port`. */
  readonly named: string;
  /** The fields of `SENTINEL MASTER`. During a failover they still describe the old primary. */
  readonly primary: NamedValues;
}

export class SentinelWatch {
  /** The Sentinel's own id, so that one with two addresses is counted once. */
  id: string | undefined;
  report: SentinelReport | undefined;
  private readonly connection: Connection;
  private isAsking = false;

  constructor(
    sentinel: SentinelAddress,
    private readonly options: RedisOptions,
    redisTimeout: number,
    private readonly onReport: (report: SentinelReport, before: SentinelReport | undefined) => void,
  ) {
    const { host, port = SENTINEL_PORT, family = options.family } = sentinel;
    const { sentinelUsername: username, sentinelPassword: password, sentinelTLS: tls } = options;
    this.connection = new Connection(
      { host, port, family, username, password, tls },
      redisTimeout,
      {
        handshake: async (client) => {
          this.id = await client.call('sentinel', 'myid').then(String, () => `${host}:${port}`);
        },
        up: () => void this.ask(),
        down: ignore,
      },
    );
  }

  /** Its host says that nothing listens on its port. */
  get isRefused(): boolean {
    return (this.connection.outage as NodeJS.ErrnoException | undefined)?.code === 'ECONNREFUSED';
  }

  async ask(): Promise<void> {
    if (this.isAsking) return;
    const askedAt = performance.now();
    this.isAsking = true;
    const [address, primary] = await Promise.all([
      this.query('get-master-addr-by-name'),
      this.query('master'),
    ]);
    this.isAsking = false;
    if (address.length === 0) return;
    const before = this.report;
    this.report = { askedAt, named: address.join(':'), primary: readPairs(primary) };
    this.onReport(this.report, before);
  }

  async otherSentinels(): Promise<NamedValues[]> {
    return (await this.query('sentinels')).map(readPairs);
  }

  close(): void {
    this.connection.close();
  }

  /** Gives an empty list if there is no answer. */
  private async query(subcommand: string): Promise<unknown[]> {
    if (this.connection.outage) return [];
    const name = this.options.name ?? '';
    const reply = await this.connection.callAsync('sentinel', subcommand, name).catch(ignore);
    return Array.isArray(reply) ? reply : [];
  }
}
