import { NO_INFO, type ServerInfo } from './server-info.js';
import { Era } from './era.js';
import { Eviction } from './eviction.js';
import { Membership } from './membership.js';

/** On Cluster, a server has got slots from another. */
export interface Takeover {
  readonly former: { readonly history: History; readonly outage: Error | undefined };
  /** The former server has no slot left, as after a failover. */
  readonly isReplaced: boolean;
  /** If the new server had no slot before, the last time at which it was seen with none. */
  readonly slotlessAt: number | undefined;
}

/** What this process knows of one primary's data: its present era, and what came before. */
export class History {
  /** While a reply is handled, this is that reply's era or an earlier one: replies come in order. */
  era = new Era(NO_INFO, '');
  membership = new Membership();
  readonly eviction = new Eviction();
  /** The server may have lost data after this time. The next beat tells the roll so. */
  lostAfter = -Infinity;
  /** This process used the era before this one. It is forgotten once the grace is over. */
  hasUsedEarlierEra = false;
  /** On Cluster, a time at which the server had no slot. */
  private slotlessAt = -Infinity;

  /**
   * Begins a new era if `INFO` shows another server. If `INFO` can't tell servers apart, every new
   * socket begins one, since it may lead to another server.
   */
  described(info: ServerInfo, address: string, socket: 'new' | 'same'): void {
    const { era } = this;
    const isSameIdentity = info.identity === era.info.identity;
    if (isSameIdentity && (socket === 'same' || info.showsEveryEra)) return;
    this.replaceEra(info, address);
    if (isSameIdentity) {
      // The next beat will show whether anything was lost.
      if (info.identity !== undefined) this.era.since = era.since;
      this.era.reply = era.reply;
      this.era.isAnnounced = era.isAnnounced;
      return;
    }
    this.membership.forgetLastBeat();
    // The identity also changes with no loss: a promoted primary drops its second replication id
    // once it has long had no replica.
    if (info.runId === era.info.runId && !info.promoted) return;
    this.follow(era);
    this.lostAfter = Math.max(this.lostAfter, era.usedAt);
  }

  /** A beat has shown a loss that `INFO` did not. */
  lossFound(): void {
    const { era } = this;
    this.replaceEra(era.info, era.address);
    this.era.since = performance.now();
    this.follow(era);
  }

  /** A lease of that time may be lost. The next beat begins a grace, unless one has begun since. */
  suspect(confirmedAt: number): void {
    if (confirmedAt <= this.lostAfter) return;
    this.lostAfter = confirmedAt;
    this.era.recheck();
  }

  /**
   * On Cluster, this server has got slots from another. Their keys may be
   * missing if that server was in its grace, or is down and replaced.
   */
  tookOver({ former, isReplaced, slotlessAt }: Takeover): void {
    const { history } = former;
    const { era } = history;
    if (isReplaced && !this.era.reply) {
      [this.membership, history.membership] = [history.membership, new Membership()];
      this.membership.endCover();
      this.membership.forgetLastBeat();
      this.follow(era);
    }
    if (era.state.is === 'grace') this.suspect(era.since);
    else if (former.outage && isReplaced) this.suspect(era.usedAt);
    else this.slotlessAt = slotlessAt ?? this.slotlessAt;
    // If this server's grace has ended early, it did not wait for the holders of the new slots.
    if (this.era.wholeGraceEndsAt > performance.now()) this.era.recheck();
  }

  /** Whether this era is known to need no grace, or no more of it. */
  get hasSeenNoLoss(): boolean {
    const { wasOpen, info, since } = this.era;
    // A node that has run since before it had a slot has lost no lease.
    return wasOpen || (!info.promoted && info.identity !== undefined && since <= this.slotlessAt);
  }

  /** A beat has told the roll of any loss. */
  answered(): void {
    this.lostAfter = -Infinity;
    if (this.era.wasOpen) this.hasUsedEarlierEra = false;
  }

  private replaceEra(info: ServerInfo, address: string): void {
    this.era = new Era(info, address);
    this.membership.endCover();
  }

  private follow(era: Era): void {
    this.hasUsedEarlierEra ||= era.reply !== undefined;
  }
}
