import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { splitAddress, type ConnectionOptions } from './client-options.js';
import { plainError } from './errors.js';
import type { Login, RedisCredentials } from './login.js';

/** Reads a Cluster's slot map with a short-lived copy of the user's client. */
export class SlotReader {
  /** By address, the credentials and TLS options that the user has given to a single node. */
  private readonly nodeOptions = new Map<string, RedisOptions>();
  private copy: Cluster | undefined;
  private closed = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly login: Login | undefined,
  ) {}

  /**
   * Gives, for each slot, the addresses of its primary and then of its replicas.
   * @param addresses The nodes to ask. If there are none, the user's startup nodes are asked.
   */
  async readSlots(addresses: readonly string[]): Promise<string[][]> {
    const credentials = await this.login?.();
    if (this.closed) throw new Error('The connection to Redis was closed');
    const copy = (this.copy = this.copyFor(addresses, credentials));
    let nodeError: unknown;
    copy.on('node error', (error) => (nodeError = error));
    copy.on('error', (error: { lastNodeError?: Error }) => (nodeError ??= error.lastNodeError));
    try {
      await copy.connect();
      return copy.slots;
    } catch (error) {
      throw plainError(nodeError ?? error);
    } finally {
      copy.disconnect();
    }
  }

  /** How to connect to a node. Its password is read from the user's client at each login. */
  optionsFor(address: string): ConnectionOptions {
    const current = (): RedisOptions => ({
      ...this.cluster.options.redisOptions,
      ...this.nodeAt(address),
    });
    return { ...current(), login: this.login ?? current };
  }

  close(): void {
    this.closed = true;
    this.copy?.disconnect();
  }

  private copyFor(
    addresses: readonly string[],
    credentials: RedisCredentials | undefined,
  ): Cluster {
    const shared = { family: 0, ...this.cluster.options.redisOptions, db: 0, stringNumbers: false };
    const copy = this.cluster.duplicate(
      addresses.map((address) => this.nodeAt(address)),
      {
        lazyConnect: true,
        enableReadyCheck: false,
        shardedSubscribers: false,
        slotsRefreshInterval: undefined,
        clusterRetryStrategy: null,
        redisOptions: { ...shared, ...credentials },
      },
    );
    // ioredis emits this before it connects to the node, so the node's options can still be
    // changed.
    return copy.on('+node', ({ options }: Redis) => {
      const { host, port, username, password, tls } = options;
      const hasOwnLogin = !credentials && password && password !== shared.password;
      const own = { ...(hasOwnLogin && { username, password }), ...(tls && { tls }) };
      this.nodeOptions.set(`${host}:${port}`, own);
      Object.assign(options, credentials);
    });
  }

  private nodeAt(address: string): RedisOptions {
    return { ...this.nodeOptions.get(address), ...splitAddress(address) };
  }
}
