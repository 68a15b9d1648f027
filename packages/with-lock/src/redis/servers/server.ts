import type { Redis } from 'ioredis';
import { ignore } from '../../ignore.js';
import type { ConnectionOptions } from '../client/client-options.js';
import { Connection, Hiccup } from '../client/connection.js';
import { isReply, plainError, replyCode } from '../client/errors.js';
import { FailureStreaks } from '../client/failure-streaks.js';
import { Problem } from '../client/problems.js';
import type { Script } from '../scripts/script.js';
import type { ServerInfo } from './server-info.js';
import { NO_INFO, readServerInfo } from './server-info.js';

export interface ServerListener {
  /** Its `info` has been read, on a new socket or on the same one. */
  described(server: Server, socket: 'new' | 'same'): void;
  up(server: Server): void;
  down(server: Server, cause: Error): void;
  /** An open connection could not log in with fresh credentials. */
  staleLogin(cause: Error): void;
  /** There may be a new promise that it can't keep in full. */
  weakened(): void;
}

export interface ServerSettings {
  readonly redisTimeout: number;
}

export type Confirmed = (failure: Error | undefined) => void;

interface ReplicaWait {
  readonly replicas: number;
  readonly confirmed: Confirmed;
}

/** One primary, and our connection to it. Behind Sentinel, whichever server is the primary. */
export class Server {
  readonly connection: Connection;
  info = NO_INFO;
  /** Where this process last reached it. A Unix socket has no address. */
  address = '';
  /** Changes whenever the socket does. */
  socket = 0;
  private readonly scriptsSent = new Set<Script>();
  private readonly streaks: FailureStreaks<Script>;
  private awaitingWait: ReplicaWait[] | undefined;

  constructor(
    readonly options: ConnectionOptions,
    private readonly settings: ServerSettings,
    private readonly listener: ServerListener,
  ) {
    // Half of a request's patience, so that it can still be served on the new connection.
    this.streaks = new FailureStreaks(settings.redisTimeout / 2);
    this.connection = new Connection(options, settings.redisTimeout, {
      handshake: (client) => this.handshake(client),
      up: () => listener.up(this),
      down: (cause) => {
        this.socket++;
        listener.down(this, cause);
      },
      staleLogin: (cause) => listener.staleLogin(cause),
    });
  }

  get outage(): Error | undefined {
    return this.connection.outage;
  }

  /**
   * @param args The arguments of `EVALSHA`, with a blank first one for the script.
   * @param asking Whether a Cluster node has sent us here for a slot that is migrating.
   */
  run(
    script: Script,
    args: string[],
    asking: boolean,
    onReply: (reply: unknown) => void,
    onError: (error: unknown) => void,
  ): void {
    if (asking) this.connection.call('asking', [], ignore, ignore);
    // Sending the source first spares a NOSCRIPT, whose retry would change the order of commands.
    if (asking || !this.scriptsSent.has(script)) {
      this.scriptsSent.add(script);
      args[0] = script.source;
      return this.connection.call('eval', args, onReply, onError);
    }
    args[0] = script.sha;
    this.connection.call('evalsha', args, onReply, (error) => {
      if (!isReply(error) || replyCode(error) !== 'NOSCRIPT' || this.outage) return onError(error);
      this.scriptsSent.clear();
      this.run(script, args, false, onReply, onError);
    });
  }

  succeeded(script: Script): void {
    this.streaks.succeeded(script);
  }

  /** Redis answered the script with an error. If it keeps doing so, we reconnect. */
  failed(script: Script, error: Error): void {
    if (!this.outage && this.streaks.failed(script))
      this.connection.reset(new Hiccup(error.message));
  }

  /** Reads `INFO` again, and gives whether it could. A proxy may hide a failover, and a policy can be changed. */
  async readInfo(): Promise<boolean> {
    const { socket } = this;
    const info = await readServerInfo(this.askInfo()).catch(ignore);
    if (!info || socket !== this.socket) return false;
    this.adopt(info, 'same');
    return true;
  }

  /** Whether it has been emptied since it started, if it says. A replica counts its primary's flushes. */
  async wasFlushed(): Promise<boolean | undefined> {
    const stats = String(await this.askInfo('commandstats').catch(ignore));
    if (!stats.includes('cmdstat_')) return undefined;
    return /^cmdstat_(flushall|flushdb|swapdb):calls=[1-9]/m.test(stats);
  }

  /**
   * Tells when that many replicas have all that the socket has written so far. `WAIT` blocks the
   * socket, so one runs at a time, and the next serves all who came meanwhile.
   */
  awaitReplicas(replicas: number, socket: number, confirmed: Confirmed): void {
    if (replicas === 0) confirmed(undefined);
    else if (socket !== this.socket)
      confirmed(this.outage ?? new Error('The connection to Redis broke'));
    else if (this.awaitingWait) this.awaitingWait.push({ replicas, confirmed });
    else this.wait([{ replicas, confirmed }]);
  }

  private askInfo(...sections: string[]): Promise<unknown> {
    return new Promise((resolve, reject) =>
      this.connection.call('info', sections, resolve, reject),
    );
  }

  private wait(callers: ReplicaWait[]): void {
    const timeout = Math.ceil(this.settings.redisTimeout / 4);
    const { socket } = this;
    const next: ReplicaWait[] = (this.awaitingWait = []);
    const most = callers.reduce((count, { replicas }) => Math.max(count, replicas), 0);
    const done = (count: number, error?: Error): void => {
      this.awaitingWait = undefined;
      // A `WAIT` on the next socket would say nothing of this socket's writes.
      const canGoOn = !error && socket === this.socket;
      if (canGoOn && next.length > 0) this.wait(next);
      for (const { replicas, confirmed } of canGoOn ? callers : [...callers, ...next]) {
        const isEnough = canGoOn && count >= replicas;
        confirmed(
          isEnough
            ? undefined
            : (error ??
                new Problem(
                  'replication',
                  `${count} of ${replicas} replicas confirmed within ${timeout} ms`,
                )),
        );
      }
    };
    this.connection.call(
      'wait',
      [String(most), String(timeout)],
      (count) => done(Number(count)),
      (error) =>
        done(
          0,
          new Problem('replication', `Replicas could not confirm: ${plainError(error).message}`),
        ),
    );
  }

  private async handshake(client: Redis): Promise<void> {
    this.scriptsSent.clear();
    // ioredis goes on in database 0 if it can't select ours, where we would exclude nobody.
    if (client.options.db) await client.select(client.options.db);
    const info = await readServerInfo(client.info());
    this.adopt(info, 'new');
  }

  private adopt(info: ServerInfo, socket: 'new' | 'same'): void {
    const { remoteAddress, remotePort } = this.connection.client.stream;
    this.address = remoteAddress === undefined ? '' : `${remoteAddress}:${remotePort}`;
    this.info = info;
    this.listener.described(this, socket);
  }
}
