import type { HeartbeatReply } from './messages.js';
import type { ServerInfo } from './server-info.js';

type State =
  | {
      readonly is: 'unchecked';
      readonly failure?: { readonly cause: Error; readonly until: number };
    }
  /** `endsAt` is the latest end. The grace ends sooner if all apps check in. */
  | { readonly is: 'grace'; readonly endsAt: number }
  /**
   * The grace is over, but the app is not acknowledged yet. Grants wait a moment for that, since
   * their leases could otherwise be trusted for only a second.
   */
  | { readonly is: 'joining'; readonly endsAt: number }
  | { readonly is: 'granting' };

/**
 * A server's life as a primary with its data. A restart or a failover begins a new epoch, which may
 * lack the leases of the one before. So it begins with a grace, in which it grants nothing and
 * holders take their leases back. All times are on this process's clock.
 */
export class Epoch {
  /** Nothing is granted until the reply to a heartbeat says that the grace is over. */
  state: State = { is: 'unchecked' };
  /** The epoch began no later than this. */
  since: number;
  /** When the server last confirmed a lease of this process, with a proof that it was the primary. */
  usedAt = -Infinity;
  reply: HeartbeatReply | undefined;
  /** When its grace would end if it could not end early. */
  wholeGraceEndsAt = -Infinity;
  isGraceOver = false;
  /** The start of its grace has been logged. */
  isAnnounced = false;

  /** @param address Where this process reached it. */
  constructor(
    readonly info: ServerInfo,
    readonly address: string,
  ) {
    this.since = performance.now() - (info.promoted ? 0 : info.uptime);
  }

  /**
   * Sets the state from the reply to a heartbeat.
   *
   * @param noEarlyEndFor For how long an early end of the grace does not count.
   * @param joinWithin For how long grants may wait until the app is acknowledged, or 0 if it is.
   */
  update(reply: HeartbeatReply, noEarlyEndFor: number, joinWithin: number): void {
    const now = performance.now();
    this.reply = reply;
    this.since = Math.min(this.since, now - (reply.now - reply.since));
    if (reply.wholeGraceLeft > 0) this.wholeGraceEndsAt = now + reply.wholeGraceLeft;
    const left = Math.max(reply.graceLeft, Math.min(this.wholeGraceEndsAt - now, noEarlyEndFor));
    const { state } = this;
    const joinBy = state.is === 'joining' ? state.endsAt : now + joinWithin;
    this.isGraceOver = left <= 0;
    if (left > 0) this.state = { is: 'grace', endsAt: now + left };
    else if (state.is !== 'granting' && joinWithin > 0 && now < joinBy)
      this.state = { is: 'joining', endsAt: joinBy };
    else this.state = { is: 'granting' };
  }

  acknowledged(): void {
    if (this.state.is === 'joining') this.state = { is: 'granting' };
  }

  /** A heartbeat has failed. For `lasts` ms, requests for grants fail at once with its cause. */
  failedCheck(cause: Error, lasts: number): void {
    if (this.state.is === 'unchecked')
      this.state = { is: 'unchecked', failure: { cause, until: performance.now() + lasts } };
  }

  setUnchecked(): void {
    this.state = { is: 'unchecked' };
  }

  /**
   * Whether a lease of another epoch may go on in this one. The old primary may still be serving,
   * and its grants count for the `overlap`. If the key expired there within that time, it could be
   * granted twice.
   *
   * @param storedUntil When the key expires on the old primary.
   */
  acceptsLeaseOf(from: Epoch, storedUntil: number, overlap: number): boolean {
    // A new run at the same address is a restart, so the server that confirmed the lease is dead.
    const isRepromoted = this.info.promoted && this.info.runId === from.info.runId;
    const mayStillServe =
      overlap > 0 && from !== this && (from.address !== this.address || isRepromoted);
    return !mayStillServe || storedUntil >= this.since + overlap;
  }
}
