import type { ServerInfo } from '../servers/server-info.js';

/** Loopback, or a Unix socket, which has no address. */
const THIS_MACHINE = /^$|^(::ffff:)?127\.|^::1:/;

/** What the witness says. `seen` and `ledgerSince` are on the server's clock. */
export interface Testimony {
  readonly name: string;
  readonly seen: number;
  readonly age: number;
  readonly graceLeft: number;
  readonly ledgerSince: number;
}

/**
 * A server's life as a primary with its data. A restart or a failover begins a new era, which may
 * lack the leases of the one before. So it grants nothing for a grace, in which their holders take
 * them back. Times are this process's.
 */
export class Era {
  /** Nothing is granted before the witness has been read, nor until it says that the grace is over. */
  state:
    | {
        readonly is: 'unchecked';
        readonly failure?: { readonly cause: Error; readonly at: number };
      }
    | { readonly is: 'grace'; readonly endsAt: number }
    | { readonly is: 'open' } = { is: 'unchecked' };
  /** It began no later than this. */
  since: number;
  witness: Testimony | undefined;
  /** When it last confirmed a lease of this process. */
  usedAt = -Infinity;
  /** When the eras before it last confirmed a lease of this process that may not have come along. */
  private owedFrom = -Infinity;
  /** The end of the graces of the eras before it. */
  private owedUntil = -Infinity;
  /** Its grace is in the log. */
  isAnnounced = false;
  readonly identity: string | undefined;
  private readonly runId: string | undefined;
  private readonly promoted: boolean;

  constructor(
    info: ServerInfo,
    /** Where this process reached it. */
    readonly address: string,
    before: Era | undefined,
  ) {
    this.identity = info.identity;
    this.runId = info.runId;
    this.promoted = info.promoted;
    this.since = performance.now() - (info.promoted ? 0 : info.uptime);
    // A promoted primary forgets that it was, once its last replica has been gone for long. It loses
    // nothing by that. And without an identity, only the witness can tell a new server from the old.
    const isSameRun = before?.runId === info.runId && !info.promoted;
    if (before) this.follow(before, !isSameRun && this.identity !== undefined);
  }

  get isOnThisMachine(): boolean {
    return THIS_MACHINE.test(this.address);
  }

  /** Takes over from another era what that knew, and what this process still needs from it. */
  follow(before: Era, mayHaveLostKeys: boolean): void {
    const { state } = before;
    this.witness ??= before.witness;
    this.owedFrom = Math.max(
      this.owedFrom,
      before.owedFrom,
      mayHaveLostKeys ? before.usedAt : -Infinity,
    );
    this.owedUntil = Math.max(
      this.owedUntil,
      before.owedUntil,
      state.is === 'grace' ? state.endsAt : -Infinity,
    );
    if (mayHaveLostKeys || state.is === 'grace') this.recheck();
  }

  /** Has the grace cover a lease that was confirmed at that time. */
  cover(confirmedAt: number): void {
    if (confirmedAt <= this.owedFrom) return;
    this.owedFrom = confirmedAt;
    this.recheck();
  }

  /** How much grace this process needs from now on, whatever the witness says. */
  owed(grace: number, now: number): number {
    return Math.max(this.owedFrom + grace, this.owedUntil, now) - now;
  }

  settle(testimony: Testimony): void {
    const now = performance.now();
    const { age, graceLeft } = testimony;
    this.witness = testimony;
    this.since = Math.min(this.since, now - age);
    this.state = graceLeft > 0 ? { is: 'grace', endsAt: now + graceLeft } : { is: 'open' };
  }

  failedCheck(cause: Error): void {
    if (this.state.is === 'unchecked')
      this.state = { is: 'unchecked', failure: { cause, at: performance.now() } };
  }

  recheck(): void {
    this.state = { is: 'unchecked' };
  }

  /**
   * Whether a lease of another era may go on in this one. The other primary may still be serving, and
   * must not let the key expire and grant it anew while its grants count.
   *
   * @param storedUntil When the other era drops the key.
   */
  admits(from: Era, storedUntil: number, overlap: number): boolean {
    // A new run at the same address is a restart, so the server that confirmed the lease is dead.
    const isRepromoted = this.promoted && this.runId === from.runId;
    const mayBeBeside =
      overlap > 0 && from !== this && (from.address !== this.address || isRepromoted);
    return !mayBeBeside || storedUntil >= this.since + overlap;
  }
}
