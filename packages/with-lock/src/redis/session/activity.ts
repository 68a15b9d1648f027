import { AsyncResource } from 'node:async_hooks';
import type { Pace } from '../loss/beats.js';

const REVIEW_INTERVAL = 5000;
/** With a review before it and one after, an app is silent well within a minute of its last lock. */
const IDLE_AFTER = 40_000;

export interface ActivityListener {
  /** What the app has in Redis now. It is asked at each review. */
  holdings(): 'leases' | 'minHolds' | 'nothing';
  paceChanged(pace: Pace): void;
}

/** Tells when an app has been idle for long, and when it is in use again. The boot counts as a use. */
export class Activity {
  private pace: Pace | 'closed' = 'brisk';
  private wasUsed = false;
  private usedAt = performance.now();
  /** A call wakes the app, and the timers that this starts must not keep its async context. */
  private readonly context = new AsyncResource('RedisLockActivity');
  private readonly timer = setInterval(() => this.review(), REVIEW_INTERVAL).unref();

  constructor(private readonly listener: ActivityListener) {}

  /** Every lock comes through here, so it reads no clock. */
  use(): void {
    this.wasUsed = true;
    if (this.pace !== 'brisk') this.setPace('brisk');
  }

  /** Has an idle app beat until the next review. */
  stir(): void {
    if (this.pace === 'off') this.setPace('slow');
  }

  close(): void {
    this.pace = 'closed';
    clearInterval(this.timer);
  }

  private review(): void {
    const now = performance.now();
    const holdings = this.listener.holdings();
    if (this.wasUsed || holdings === 'leases') this.usedAt = now;
    this.wasUsed = false;
    if (now - this.usedAt >= IDLE_AFTER) this.setPace(holdings === 'minHolds' ? 'slow' : 'off');
  }

  private setPace(pace: Pace): void {
    if (pace === this.pace || this.pace === 'closed') return;
    this.pace = pace;
    this.context.runInAsyncScope(() => this.listener.paceChanged(pace));
  }
}
