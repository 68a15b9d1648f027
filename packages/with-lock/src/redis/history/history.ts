import { Epoch } from './epoch.js';
import { Eviction } from './eviction.js';
import { Membership } from './membership.js';
import { NO_INFO, type ServerInfo } from './server-info.js';

/** On Cluster, a server has got slots from another. */
export interface Takeover {
  readonly former: { readonly history: History; readonly outage: Error | undefined };
  /** The former server has no slot left, as after a failover. */
  readonly isReplaced: boolean;
  /** If the new server had no slot before, the last time at which it was seen with none. */
  readonly slotlessAt: number | undefined;
}

/** What this process knows of one primary's data: its present epoch, and what came before. */
export class History {
  /**
   * While a reply is handled, this is never a later epoch than its own, since replies come in
   * order.
   */
  epoch = new Epoch(NO_INFO, '');
  membership = new Membership();
  readonly eviction = new Eviction();
  /** The server may have lost data after this time. The next heartbeat takes that to `judge`. */
  lostAfter = -Infinity;
  /** This process used the epoch before this one. It is forgotten once the grace is over. */
  hasUsedEarlierEpoch = false;
  /** On Cluster, a time at which the server had no slot. */
  private slotlessAt = -Infinity;

  /**
   * Begins a new epoch if `INFO` shows another server. If `INFO` can't tell servers apart, every new
   * socket begins one, since it may lead to another server.
   */
  infoRead(info: ServerInfo, address: string, socket: 'new' | 'same'): void {
    const { epoch } = this;
    const isSameIdentity = info.identity === epoch.info.identity;
    if (isSameIdentity && (socket === 'same' || info.showsEveryEpoch)) return;
    this.replaceEpoch(info, address);
    if (isSameIdentity) {
      // The next heartbeat will show whether anything was lost.
      if (info.identity !== undefined) this.epoch.since = epoch.since;
      this.epoch.reply = epoch.reply;
      this.epoch.isAnnounced = epoch.isAnnounced;
      return;
    }
    this.membership.forgetLastHeartbeat();
    // The identity also changes with no loss: a promoted primary drops its second replication id
    // once it has long had no replica.
    if (info.runId === epoch.info.runId && !info.promoted) return;
    this.recordUseOf(epoch);
    this.lostAfter = Math.max(this.lostAfter, epoch.usedAt);
  }

  /** A heartbeat has shown a loss that `INFO` did not. */
  lossFound(): void {
    const { epoch } = this;
    this.replaceEpoch(epoch.info, epoch.address);
    this.epoch.since = performance.now();
    this.recordUseOf(epoch);
  }

  /**
   * A lease that was confirmed then may be lost. The next heartbeat begins a grace, unless one has
   * begun since.
   */
  suspectLoss(confirmedAt: number): void {
    if (confirmedAt <= this.lostAfter) return;
    this.lostAfter = confirmedAt;
    this.epoch.setUnchecked();
  }

  /**
   * On Cluster, this server has got slots from another. Their keys may be
   * missing if that server was in its grace, or is down and replaced.
   */
  tookOver({ former, isReplaced, slotlessAt }: Takeover): void {
    const { history } = former;
    const { epoch } = history;
    if (isReplaced && !this.epoch.reply) {
      [this.membership, history.membership] = [history.membership, new Membership()];
      this.membership.endSafePeriod();
      this.membership.forgetLastHeartbeat();
      this.recordUseOf(epoch);
    }
    if (epoch.state.is === 'grace') this.suspectLoss(epoch.since);
    else if (former.outage && isReplaced) this.suspectLoss(epoch.usedAt);
    else this.slotlessAt = slotlessAt ?? this.slotlessAt;
    // If this server's grace has ended early, it did not wait for the holders of the new slots.
    if (this.epoch.wholeGraceEndsAt > performance.now()) this.epoch.setUnchecked();
  }

  /** Whether this app has seen that the epoch needs no grace, or no more of it. */
  get hasSeenNoLoss(): boolean {
    const { isGraceOver, info, since } = this.epoch;
    // A node that has run since before it had a slot has lost no lease.
    return (
      isGraceOver || (!info.promoted && info.identity !== undefined && since <= this.slotlessAt)
    );
  }

  /** A heartbeat has been answered, so the member list now accounts for any suspected loss. */
  heartbeatAnswered(): void {
    this.lostAfter = -Infinity;
    if (this.epoch.isGraceOver) this.hasUsedEarlierEpoch = false;
  }

  private replaceEpoch(info: ServerInfo, address: string): void {
    this.epoch = new Epoch(info, address);
    this.membership.endSafePeriod();
  }

  private recordUseOf(epoch: Epoch): void {
    this.hasUsedEarlierEpoch ||= epoch.reply !== undefined;
  }
}
