import type { RedisOptions } from 'ioredis';
import { ignore } from '../../ignore.js';
import { Connection } from '../client/connection.js';

const SENTINEL_PORT = 26_379;

export type SentinelAddress = NonNullable<RedisOptions['sentinels']>[number];
export type Fields = Partial<Record<string, string>>;

/** What one Sentinel last said. */
export interface SentinelReport {
  readonly askedAt: number;
  /** The primary's `host:port`. */
  readonly named: string;
  /** The fields of `SENTINEL MASTER`. During a failover they still describe the old primary. */
  readonly primary: Fields;
}

/** Our connection to one Sentinel. */
export class SentinelWatch {
  /** Tells one Sentinel under two addresses from two Sentinels. */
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
    this.report = { askedAt, named: address.join(':'), primary: toFields(primary) };
    this.onReport(this.report, before);
  }

  async otherSentinels(): Promise<Fields[]> {
    return (await this.query('sentinels')).map(toFields);
  }

  close(): void {
    this.connection.close();
  }

  /** Gives an empty list if there is no answer. */
  private query(subcommand: string): Promise<unknown[]> {
    return new Promise((resolve) => {
      const answered = (reply: unknown): void => resolve(Array.isArray(reply) ? reply : []);
      if (this.connection.outage) return answered(undefined);
      this.connection.call('sentinel', [subcommand, this.options.name ?? ''], answered, answered);
    });
  }
}

/** Reads a reply that alternates names and values. */
function toFields(reply: unknown): Fields {
  const items = reply as string[];
  return Object.fromEntries(
    items.flatMap((name, index) => (index % 2 === 0 ? [[name, items[index + 1]]] : [])),
  );
}
