import { AsyncResource } from 'node:async_hooks';
import type { Pace } from '../loss/heartbeat-scheduler.js';

const REVIEW_INTERVAL = 5000;
/**
 * Reviews may add two intervals to this. An app is then still silent within a minute of its last
 * lock.
 */
const IDLE_AFTER = 40_000;

export interface ActivityListener {
  /** The pace that the app's locks in Redis need now. It is asked at each review. */
  neededPace(): Pace;
  paceChanged(pace: Pace): void;
}

/** Tells when an app has been idle for long, and when it is in use again. The boot counts as a use. */
export class Activity {
  private pace: Pace | 'closed' = 'normal';
  private wasUsed = false;
  private usedAt = performance.now();
  /** The pace changes in this async context. New timers would otherwise keep that of a call alive. */
  private readonly context = new AsyncResource('RedisLockActivity');
  private readonly timer = setInterval(() => this.review(), REVIEW_INTERVAL).unref();

  constructor(private readonly listener: ActivityListener) {}

  /** Only sets a flag. Every lock comes through here, so the clock is read in `review` instead. */
  use(): void {
    this.wasUsed = true;
    if (this.pace !== 'normal') this.setPace('normal');
  }

  close(): void {
    this.pace = 'closed';
    clearInterval(this.timer);
  }

  private review(): void {
    const now = performance.now();
    const needed = this.listener.neededPace();
    if (this.wasUsed || needed === 'normal') this.usedAt = now;
    this.wasUsed = false;
    if (now - this.usedAt >= IDLE_AFTER) this.setPace(needed);
  }

  private setPace(pace: Pace): void {
    if (pace === this.pace || this.pace === 'closed') return;
    this.pace = pace;
    this.context.runInAsyncScope(() => this.listener.paceChanged(pace));
  }
}
