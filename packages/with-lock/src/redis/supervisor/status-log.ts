import type { Log } from '../../common/log.js';
import { escapeInvisible } from '../../common/text.js';
import type { Limitation } from '../servers/limitation.js';

const SHORTEST_RECOVERY = 1000;
const LONGEST_RECOVERY = 30_000;
const LOGIN_WARNING_GAP = 600_000;

type Status =
  { readonly is: 'up' | 'down' } | { readonly is: 'recovering'; readonly timer: NodeJS.Timeout };

/** Logs when Redis goes, when it is back, and each limitation, without repeating itself. */
export class StatusLog {
  private status: Status = { is: 'up' };
  private nextLoginWarning = 0;
  private readonly warned = new Set<string>();
  /** An outage is over once Redis has been up for this long: enough to notice a silent socket. */
  private readonly recovery: number;

  constructor(
    private readonly log: Log,
    redisTimeout: number,
  ) {
    this.recovery = Math.min(Math.max(1.5 * redisTimeout, SHORTEST_RECOVERY), LONGEST_RECOVERY);
  }

  down(cause: Error): void {
    const { status } = this;
    this.status = { is: 'down' };
    if (status.is === 'recovering') clearTimeout(status.timer);
    if (status.is === 'up')
      this.log.error(`Redis is unreachable: ${escapeInvisible(cause.message)}`);
  }

  up(): void {
    if (this.status.is !== 'down') return;
    const timer = setTimeout(() => this.recovered(), this.recovery).unref();
    this.status = { is: 'recovering', timer };
  }

  /** Logs a recovery that is under way, or the log's last line would be an outage that is over. */
  close(): void {
    if (this.status.is !== 'recovering') return;
    clearTimeout(this.status.timer);
    this.recovered();
  }

  staleLogin(cause: Error): void {
    if (performance.now() < this.nextLoginWarning) return;
    this.nextLoginWarning = performance.now() + LOGIN_WARNING_GAP;
    this.log.warn(
      `An open connection could not log in again, and works only while Redis honours its old login: ${escapeInvisible(cause.message)}`,
    );
  }

  graceBegan(left: number, mayEndEarly: boolean): void {
    const until = mayEndEarly
      ? `until all apps are back, or for ${left} ms`
      : `for up to ${left} ms`;
    this.log.warn(
      `Redis is new, or has restarted or failed over, and may have lost locks. Their holders take them back, and it grants no others ${until} (restartGrace).`,
    );
  }

  warnOnce(limitations: readonly Limitation[]): void {
    for (const { text } of limitations) {
      if (!this.warned.has(text)) this.log.warn(text);
      this.warned.add(text);
    }
  }

  private recovered(): void {
    this.status = { is: 'up' };
    this.log.log('Redis is reachable again.');
  }
}
