import type { Redis } from 'ioredis';
import { ignore } from '../../common/ignore.js';
import type { ConnectionOptions } from '../client/client-options.js';
import type { Completion } from '../client/commands.js';
import { BriefDisconnect, Connection } from '../client/connection.js';
import { plainError, replyCode } from '../client/errors.js';
import { FailureStreaks } from '../client/failure-streaks.js';
import { Problem } from '../client/problems.js';
import { History } from '../history/history.js';
import { NO_INFO, readServerInfo, type ServerInfo } from '../history/server-info.js';
import type { Script } from '../scripts/script.js';

/** A plain object, so that a topology can spread it and add to one of its functions. */
export interface ServerListener {
  /** The server's `info` has been read, on a new socket or on the same one. */
  readonly infoRead: (server: Server, socket: 'new' | 'same') => void;
  readonly up: (server: Server) => void;
  readonly down: (server: Server, cause: Error) => void;
  /** An open connection could not log in with fresh credentials. */
  readonly staleLogin: (cause: Error) => void;
}

export type Confirmed = (failure: Error | undefined) => void;

export interface ScriptCall {
  readonly script: Script;
  /** The arguments of `EVALSHA`, with a blank first one for the script. */
  readonly args: string[];
}

interface ReplicaWait {
  readonly replicas: number;
  readonly confirmed: Confirmed;
}

const IGNORED: Completion = { replied: ignore, failed: ignore };

/** One primary, and our connection to it. Behind Sentinel, whichever server is the primary. */
export class Server {
  readonly connection: Connection;
  readonly history = new History();
  info = NO_INFO;
  /** Where this process last reached it. A Unix socket has no address. */
  address = '';
  /** Changes whenever the socket does. */
  socket = 0;
  private readonly scriptsSent = new Set<Script>();
  private readonly streaks: FailureStreaks<Script>;
  /** While a `WAIT` is running, the callers that the next one will serve. */
  private nextWait: ReplicaWait[] | undefined;

  constructor(
    readonly options: ConnectionOptions,
    private readonly redisTimeout: number,
    private readonly listener: ServerListener,
  ) {
    // Reconnects after half of `redisTimeout`, so that a request can still succeed on the new
    // socket.
    this.streaks = new FailureStreaks(redisTimeout / 2);
    this.connection = new Connection(options, redisTimeout, {
      handshake: (client) => this.handshake(client),
      up: () => listener.up(this),
      down: (cause) => {
        this.socket++;
        listener.down(this, cause);
      },
      staleLogin: listener.staleLogin,
    });
  }

  get outage(): Error | undefined {
    return this.connection.outage;
  }

  /** @param asking Whether a Cluster node has sent us here for a slot that is migrating. */
  run(call: ScriptCall & Completion, asking: boolean): void {
    const { script, args } = call;
    if (asking) this.connection.call('asking', [], IGNORED);
    // A socket's first call of a script sends its source. A retry after NOSCRIPT would reorder commands.
    const sendsSource = asking || !this.scriptsSent.has(script);
    if (sendsSource) this.scriptsSent.add(script);
    args[0] = sendsSource ? script.source : script.sha;
    this.connection.call(sendsSource ? 'eval' : 'evalsha', args, call);
  }

  /** Runs a call again if it has failed only because Redis has dropped its scripts. Gives whether it did. */
  runsAgain(call: ScriptCall & Completion, error: Error): boolean {
    if (replyCode(error) !== 'NOSCRIPT' || call.args[0] !== call.script.sha || this.outage)
      return false;
    this.scriptsSent.clear();
    this.run(call, false);
    return true;
  }

  succeeded(script: Script): void {
    this.streaks.succeeded(script);
  }

  /** Redis answered the script with an error. If it keeps doing so, we reconnect. */
  failed(script: Script, error: Error): void {
    if (!this.outage && this.streaks.failed(script))
      this.connection.reset(new BriefDisconnect(error.message));
  }

  /** Reads `INFO` again, and gives whether it could. */
  async readInfo(): Promise<boolean> {
    const { socket } = this;
    const info = await readServerInfo(this.connection.callAsync('info')).catch((error: unknown) => {
      // A primary that has stepped down keeps its clients, and only a write would be refused.
      if (error instanceof Problem && socket === this.socket) this.connection.reset(error);
    });
    if (!info || socket !== this.socket) return false;
    this.adopt(info, 'same');
    return true;
  }

  /**
   * Calls back once that many replicas have all that the socket has written so far. `WAIT` blocks
   * the socket, so only one runs at a time. The next one serves all callers that came meanwhile.
   */
  awaitReplicas(replicas: number, socket: number, confirmed: Confirmed): void {
    if (replicas === 0) confirmed(undefined);
    else if (socket !== this.socket)
      confirmed(this.outage ?? new Error('The connection to Redis broke'));
    else if (this.nextWait) this.nextWait.push({ replicas, confirmed });
    else this.wait([{ replicas, confirmed }]);
  }

  private wait(callers: ReplicaWait[]): void {
    const timeout = Math.ceil(this.redisTimeout / 4);
    const { socket } = this;
    const next: ReplicaWait[] = (this.nextWait = []);
    const most = callers.reduce((count, { replicas }) => Math.max(count, replicas), 0);
    const done = (count: number, error?: Error): void => {
      this.nextWait = undefined;
      // A `WAIT` on the next socket would say nothing of this socket's writes.
      const canGoOn = !error && socket === this.socket;
      if (canGoOn && next.length > 0) this.wait(next);
      for (const { replicas, confirmed } of canGoOn ? callers : [...callers, ...next]) {
        const isEnough = canGoOn && count >= replicas;
        confirmed(isEnough ? undefined : (error ?? tooFew(count, replicas, timeout)));
      }
    };
    const refused = (error: unknown): void => {
      const message = `Replicas could not confirm: ${plainError(error).message}`;
      done(0, new Problem('replication', message));
    };
    const args = [String(most), String(timeout)];
    this.connection.call('wait', args, {
      replied: (count) => done(Number(count)),
      failed: refused,
    });
  }

  private async handshake(client: Redis): Promise<void> {
    this.scriptsSent.clear();
    // If ioredis can't select the database, it goes on in database 0. Locks there would exclude
    // nobody, so we select it again and fail if that fails.
    if (client.options.db) await client.select(client.options.db);
    this.adopt(await readServerInfo(client.info()), 'new');
  }

  private adopt(info: ServerInfo, socket: 'new' | 'same'): void {
    const { remoteAddress, remotePort } = this.connection.client.stream;
    this.address = remoteAddress === undefined ? '' : `${remoteAddress}:${remotePort}`;
    this.info = info;
    this.listener.infoRead(this, socket);
  }
}

function tooFew(count: number, wanted: number, timeout: number): Problem {
  const message = `${count} of ${wanted} replicas confirmed within ${timeout} ms`;
  return new Problem('replication', message);
}
