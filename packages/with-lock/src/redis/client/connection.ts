import { Redis } from 'ioredis';
import { ignore } from '../../common/ignore.js';
import type { ConnectionOptions } from './client-options.js';
import { LONGEST_DELAY, ownOptions, reconnectDelay } from './client-options.js';
import { encode, SentCommand, type Completion } from './commands.js';
import { CurrentCredentials } from './current-credentials.js';
import { plainError, replyCode } from './errors.js';

export interface ConnectionOwner {
  /** Runs on each new socket before it counts as ready. A rejection drops the socket. */
  handshake(client: Redis): Promise<void>;
  up(): void;
  /** A socket was lost, or an attempt to get one failed. */
  down(cause: Error): void;
  /**
   * An open socket could not log in again, and goes on with its old login. Leave this method out
   * for a subscriber, which may not send `AUTH`. The socket then keeps its first login.
   */
  staleLogin?(cause: Error): void;
}

/**
 * The cause when a working socket was closed or given up. It is not an outage yet, because servers
 * routinely close idle sockets. If the next attempt fails, that gives the real cause.
 */
export class BriefDisconnect extends Error {}

type State = { readonly is: 'ready' } | { readonly is: 'down' | 'closed'; readonly cause: Error };

const WATCHDOG_TICKS = 4;
/** The longest pause after a failed login. It is long, since each attempt may call a token service. */
const LONGEST_LOGIN_DELAY = 1000;

/** One ioredis client that reconnects for ever, and drops a socket that has gone silent. */
export class Connection {
  readonly client: Redis;
  private state: State = { is: 'down', cause: new Error('Redis has not answered yet') };
  private readonly credentials: CurrentCredentials;
  /** The first thing that went wrong with this socket. Later errors only follow from it. */
  private failure: Error | undefined;
  /** Set by a `reset` while a socket is connecting. That socket is dropped as soon as it opens. */
  private resetOnArrival: Error | undefined;
  private gathered: string | undefined;
  private unanswered = 0;
  /** How many sockets were lost with calls on their way, since the last call that succeeded. */
  private lostInUse = 0;
  private silentTicks = 0;
  /** Counts sockets, so that code which has awaited something can tell that its socket is gone. */
  private sockets = 0;
  private attempts = 0;
  private readyAt = Infinity;
  private nextAttempt: NodeJS.Timeout | undefined;
  private readonly watchdog: NodeJS.Timeout;

  constructor(
    private readonly options: ConnectionOptions,
    private readonly redisTimeout: number,
    private readonly owner: ConnectionOwner,
  ) {
    this.client = new Redis(ownOptions(options, redisTimeout))
      .on('connect', () => this.credentials.markUsed())
      .on('ready', () => void this.greet())
      .on('error', (error) => this.noteError(error))
      .on('end', () => this.ended());
    this.credentials = new CurrentCredentials(options, redisTimeout);
    this.watchdog = setInterval(() => this.watch(), redisTimeout / WATCHDOG_TICKS);
    void this.connect();
  }

  /** Why it can't be used, or nothing if it can. */
  get outage(): Error | undefined {
    return this.state.is === 'ready' ? undefined : this.state.cause;
  }

  call(name: string, args: string[], completion: Completion): void {
    const { client } = this;
    const command = new SentCommand(name, args, completion, this);
    this.unanswered++;
    if (client.status !== 'ready' || !client.stream.writable)
      return command.reject(new Error('The connection to Redis broke'));
    client.commandQueue.push({ command, stream: client.stream, select: client.options.db ?? 0 });
    if (this.gathered === undefined) client.stream.write(encode(name, args), 'latin1');
    else this.gathered += encode(name, args);
  }

  heard(outcome: 'a reply' | 'an error'): void {
    this.unanswered--;
    this.silentTicks = 0;
    if (outcome === 'a reply') this.lostInUse = 0;
  }

  /** `call` with a promise, for commands that are not on a lock's path. */
  callAsync(name: string, ...args: string[]): Promise<unknown> {
    return new Promise((replied, failed) => this.call(name, args, { replied, failed }));
  }

  /** Until `sendGathered`, calls are joined into one write. That is cheaper than corking. */
  gather(): void {
    this.gathered ??= '';
  }

  sendGathered(): void {
    const text = this.gathered;
    this.gathered = undefined;
    if (text) this.client.stream.write(text, 'latin1');
  }

  /** Gives up the socket and gets a new one. */
  reset(cause: Error): void {
    if (this.state.is === 'closed') return;
    this.silentTicks = 0;
    const { status } = this.client;
    const isOpen = status === 'connect' || status === 'ready';
    if (isOpen) this.failure = cause;
    this.goDown(cause);
    if (isOpen) this.client.disconnect(true);
    // A socket that is still connecting is dropped too: it may lead to the server that we are
    // leaving.
    this.resetOnArrival = status === 'connecting' ? cause : undefined;
  }

  close(): void {
    this.state = { is: 'closed', cause: new Error('The connection to Redis was closed') };
    clearInterval(this.watchdog);
    clearTimeout(this.nextAttempt);
    this.client.disconnect();
  }

  private async connect(): Promise<void> {
    try {
      Object.assign(this.client.options, await this.credentials.forNewSocket());
    } catch (cause) {
      return this.retry(cause as Error, LONGEST_LOGIN_DELAY);
    }
    // The `error` and `end` events report a failure, so the rejection is not needed.
    if (this.state.is !== 'closed') this.client.connect().catch(ignore);
  }

  private async greet(): Promise<void> {
    if (this.resetOnArrival) return this.reset(this.resetOnArrival);
    const socket = this.sockets;
    // Without a listener added by `on`, Node 20 delays each reply by a tick. ioredis adds its own
    // with `prependListener`.
    this.client.stream.on('data', ignore);
    const { connectionName } = this.options;
    if (connectionName) this.client.client('SETNAME', connectionName).catch(ignore);
    const refusal = await this.owner.handshake(this.client).then(ignore, plainError);
    if (socket !== this.sockets || this.state.is === 'closed') return;
    // ioredis 5 calls a socket ready before it has the reply to AUTH, and reports that as an event.
    const failure = this.failure ?? refusal;
    if (failure) return this.reset(failure);
    this.state = { is: 'ready' };
    this.readyAt = performance.now();
    this.silentTicks = 0;
    this.owner.up();
  }

  private noteError(error: unknown): void {
    // While it looks for a primary, a Sentinel client reports errors but closes no socket.
    if (this.client.status === 'connecting' && this.options.sentinels) {
      this.goDown(plainError(error));
    } else this.failure ??= plainError(error);
  }

  private ended(): void {
    const failure = this.failure ?? new Error('Redis closed the connection');
    // Losing a socket with calls on it is excused once. A second time in a row, it is an outage.
    const wasWorking =
      this.state.is === 'ready' && (this.unanswered === 0 || ++this.lostInUse === 1);
    // The pauses start over only after a socket has lasted, or one that fails at once would be
    // replaced in a tight loop.
    if (performance.now() - this.readyAt > LONGEST_DELAY) this.attempts = 0;
    this.sockets++;
    this.readyAt = Infinity;
    this.failure = this.resetOnArrival = undefined;
    this.silentTicks = 0;
    const longestDelay = replyCode(failure) === 'WRONGPASS' ? LONGEST_LOGIN_DELAY : LONGEST_DELAY;
    this.retry(wasWorking ? new BriefDisconnect(failure.message) : failure, longestDelay);
  }

  private retry(cause: Error, longestDelay: number): void {
    if (this.state.is === 'closed') return;
    const delay = reconnectDelay(++this.attempts, longestDelay);
    this.nextAttempt = setTimeout(() => void this.connect(), delay);
    this.goDown(cause);
  }

  private goDown(cause: Error): void {
    if (this.state.is === 'closed') return;
    this.state = { is: 'down', cause };
    this.owner.down(cause);
  }

  /**
   * Drops a silent socket, and logs in again when that is due. Silence is counted in ticks and not
   * in time, so that a pause of this process is not blamed on Redis.
   */
  private watch(): void {
    const { status } = this.client;
    const isReady = this.state.is === 'ready';
    const expectsReply = isReady ? this.unanswered > 0 : status === 'connect' || status === 'ready';
    this.silentTicks = expectsReply ? this.silentTicks + 1 : 0;
    if (this.silentTicks > WATCHDOG_TICKS) {
      this.reset(new Error(`Redis did not answer for ${this.redisTimeout} ms`));
    } else if (!isReady && this.credentials.areAwaited) {
      // The owner is not told, since this is no outage. A call that times out gets it as its cause.
      this.state = { is: 'down', cause: new Error('The credentials for Redis have not come yet') };
    } else if (isReady && this.owner.staleLogin && this.credentials.areDue()) {
      this.logInAgain().catch((error: unknown) => {
        if (!this.outage) this.owner.staleLogin?.(plainError(error));
      });
    }
  }

  private logInAgain(): Promise<void> {
    const socket = this.sockets;
    return this.credentials.refresh(
      (args) =>
        new Promise((replied, failed) => {
          // If the socket has gone, this never settles: the next socket logs in by itself.
          if (socket === this.sockets && !this.outage) this.call('auth', args, { replied, failed });
        }),
    );
  }
}
