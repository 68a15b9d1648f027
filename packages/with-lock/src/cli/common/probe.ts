import { Redis, type RedisOptions } from 'ioredis';
import { ownOptions } from '../../redis/client/client-options.js';
import { isReply, plainError, problemIn, replyCode } from '../../redis/client/errors.js';
import type { RedisCredentials } from '../../redis/client/login.js';
import { readPairs } from '../../redis/client/replies.js';

/** One connection, tried once, to a server of unknown kind. Its errors are safe to print. */
export class Probe {
  /** The credentials that the server took, if it asked for any. */
  login: RedisCredentials = {};
  private readonly client: Redis;
  private socketError: unknown;

  constructor(
    private readonly server: RedisOptions,
    timeout: number,
  ) {
    this.client = new Redis({
      ...ownOptions(server, timeout),
      // The URL's login and database are for the primary, and this server may be a Sentinel.
      username: undefined,
      password: undefined,
      db: 0,
      enableOfflineQueue: true,
      commandTimeout: timeout,
    }).on('error', (error) => (this.socketError = error));
  }

  /** `standalone`, `cluster` or `sentinel`. It asks with `HELLO`, which no ACL can forbid. */
  async mode(sentinelPassword: string | undefined): Promise<string | undefined> {
    const hello = (): Promise<unknown> => this.client.call('HELLO', 2);
    try {
      const reply = await hello().catch(async (error: unknown) => {
        if (!isReply(error) || replyCode(error) !== 'NOAUTH') throw error;
        await this.logIn(sentinelPassword);
        return hello();
      });
      return readPairs(reply).mode;
    } catch (error) {
      // A proxy in front of Redis may not know the command.
      if (isReply(error) && problemIn(error) === 'unknown command') return 'standalone';
      throw this.explain(error);
    }
  }

  async primaryNames(): Promise<string[]> {
    const primaries = (await this.askSentinel('MASTERS')) as unknown[];
    return primaries.flatMap((primary) => readPairs(primary).name ?? []);
  }

  async primaryAddress(name: string): Promise<{ host: string; port: number } | null> {
    const reply = await this.askSentinel('GET-MASTER-ADDR-BY-NAME', name);
    const address = reply as [host: string, port: string] | null;
    return address && { host: address[0], port: Number(address[1]) };
  }

  close(): void {
    this.client.disconnect();
  }

  private async logIn(sentinelPassword: string | undefined): Promise<void> {
    const { username, password } = this.server;
    const asInUrl = (): Promise<void> =>
      password
        ? this.auth(username || 'default', password)
        : Promise.reject(new Error('It needs a password. Put that in the URL.'));
    if (sentinelPassword === undefined) return asInUrl();
    const asSentinel = this.auth('default', sentinelPassword);
    return password ? asSentinel.catch(asInUrl) : asSentinel;
  }

  private async auth(username: string, password: string): Promise<void> {
    await this.client.call('AUTH', username, password);
    this.login = { username, password };
  }

  private askSentinel(...args: string[]): Promise<unknown> {
    return this.client.call('SENTINEL', args).catch((error: unknown) => {
      throw this.explain(error);
    });
  }

  /** Prefers the socket's error, after which a command only says that the connection is closed. */
  private explain(error: unknown): Error {
    return plainError(this.socketError ?? error);
  }
}
