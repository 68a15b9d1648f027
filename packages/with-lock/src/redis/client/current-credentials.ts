import type { ConnectionOptions } from './client-options.js';
import type { RedisCredentials } from './login.js';

/** Attempts that reach no server reuse their credentials for this long, to spare a token service. */
const UNUSED_LIFETIME = 5000;
/** Open sockets ask again after this many `redisTimeout`s: every 30 s by default. */
const TIMEOUTS_PER_REFRESH = 15;
/** They ask at least this often, since a new token comes only minutes before the old one expires. */
const LONGEST_REFRESH_GAP = 60_000;

/** The credentials of one connection, and when to ask for new ones. */
export class CurrentCredentials {
  private current: RedisCredentials = {};
  private askedAt = -Infinity;
  private state: 'none' | 'awaited' | 'unused' = 'none';
  private readonly refreshGap: number;

  constructor(
    private readonly options: ConnectionOptions,
    redisTimeout: number,
  ) {
    this.refreshGap = Math.min(TIMEOUTS_PER_REFRESH * redisTimeout, LONGEST_REFRESH_GAP);
  }

  /** Whether a new socket is waiting for the credentials. */
  get areAwaited(): boolean {
    return this.state === 'awaited';
  }

  async forNewSocket(): Promise<RedisCredentials> {
    const isYoung = performance.now() - this.askedAt < UNUSED_LIFETIME;
    if (this.state === 'unused' && isYoung) return this.current;
    this.state = 'awaited';
    this.current = await this.ask().finally(() => (this.state = 'none'));
    this.state = 'unused';
    return this.current;
  }

  /** The credentials have reached a server, so the next socket asks for new ones. */
  markUsed(): void {
    this.state = 'none';
  }

  areDue(): boolean {
    return this.options.login !== undefined && performance.now() - this.askedAt > this.refreshGap;
  }

  /** Asks for the credentials again. If they have changed, it calls `auth` with `AUTH`'s arguments. */
  async refresh(auth: (args: string[]) => Promise<unknown>): Promise<void> {
    const fresh = await this.ask();
    const { username, password } = fresh;
    if (username === this.current.username && password === this.current.password) return;
    await auth(username ? [username, password ?? ''] : [password ?? '']);
    this.current = fresh;
  }

  private async ask(): Promise<RedisCredentials> {
    this.askedAt = performance.now();
    const { username, password } = { ...this.options, ...(await this.options.login?.()) };
    return { username, password };
  }
}
