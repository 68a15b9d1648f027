import { NO_INFO, type ServerInfo } from '../servers/server-info.js';
import type { Server } from '../servers/server.js';
import type { Takeover } from '../servers/topology.js';
import { Era } from './era.js';
import { Eviction } from './eviction.js';
import { Membership } from './membership.js';
import type { BeatOfEra, WitnessReply } from './messages.js';

/** Whether the server has lost a roll that it had, by a flush or an eviction. */
export type RollLoss = 'none' | 'possible' | 'seen';

/** What this process knows of one primary's data: its present era, and what came before. */
export class History {
  era = new Era(NO_INFO, '');
  membership = new Membership();
  readonly eviction = new Eviction();
  /** The server may have lost data after this time. The next beat tells the roll so. */
  lostAfter = -Infinity;
  /** The era before this one, if this process used it. */
  private before: Pick<Era, 'hasOlder'> | undefined;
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
      const { reply, hasOlder, isAnnounced } = era;
      Object.assign(this.era, { reply, hasOlder, isAnnounced });
      return;
    }
    this.membership.forgetLastBeat();
    // The identity also changes with no loss: a promoted primary drops its second replication id
    // once it has long had no replica.
    const isSameRun = info.runId === era.info.runId && !info.promoted;
    if (isSameRun) this.era.hasOlder = era.hasOlder;
    else {
      this.follow(era);
      this.lostAfter = Math.max(this.lostAfter, era.usedAt);
    }
  }

  /** A beat has shown a loss that `INFO` did not. */
  lossFound(): void {
    const { era } = this;
    this.replaceEra(era.info, era.address);
    this.era.since = performance.now();
    this.follow(era);
    // A process of 0.2 sees the same identity, so it goes on without writing the witness again. We
    // must remember that it is there.
    this.era.hasOlder = era.hasOlder && era.info.identity !== undefined;
  }

  /** A lease of that time may be lost. The next beat begins a grace, unless one has begun since. */
  suspect(confirmedAt: number): void {
    if (confirmedAt <= this.lostAfter) return;
    this.lostAfter = confirmedAt;
    this.era.recheck();
  }

  /**
   * On Cluster, this server has got slots from the one whose history is given. Their keys may be
   * missing if that server was in its grace, or is down and replaced.
   */
  tookOver(history: History, { former, isReplaced, slotlessAt }: Takeover): void {
    const { era } = history;
    if (isReplaced && !this.era.reply) {
      [this.membership, history.membership] = [history.membership, new Membership()];
      this.membership.endCover();
      this.membership.forgetLastBeat();
      if (era.reply) this.before = { hasOlder: era.hasOlder };
    }
    if (era.state.is === 'grace') this.suspect(era.since);
    else if (former.outage && isReplaced) this.suspect(era.usedAt);
    else this.slotlessAt = slotlessAt ?? this.slotlessAt;
    // If this server's grace has ended early, it did not wait for the holders of the new slots.
    if (this.era.wholeGraceEndsAt > performance.now()) this.era.recheck();
  }

  /**
   * What the next beat says of the server.
   *
   * @param olderGrace For how long a process of 0.2 trusts a lease.
   */
  toBeat(witness: WitnessReply | null, rollLoss: RollLoss, olderGrace: number): BeatOfEra {
    const { era, before } = this;
    const { info } = era;
    const now = performance.now();
    const age = Math.max(now - era.since, witness?.isCurrent && !before ? witness.age : 0);
    const isUnused = !before && !witness && !era.reply && rollLoss === 'none';
    // A node that has run since before it had a slot has lost no lease.
    const isNewNode = !info.promoted && info.identity !== undefined && era.since <= this.slotlessAt;
    const hasOlder = era.hasOlder || before?.hasOlder || witness?.isByOlder;
    const graceLeft = witness?.isByOlder && witness.isCurrent ? witness.graceLeft : 0;
    return {
      server: info.identity ?? '',
      isUnsure: !info.showsEveryEra,
      isLocal: era.isOnThisMachine,
      age: Math.floor(age),
      // A server that no app has used has lost no lease, so its whole uptime counts, even if it was
      // promoted.
      ageIfUnused: Math.floor(isUnused ? Math.max(age, info.uptime) : age),
      seesLoss: before !== undefined,
      findsTrace: witness?.isCurrent === false || rollLoss === 'seen',
      wasOpen: era.wasOpen || isNewNode,
      older: hasOlder ? { grace: olderGrace, graceLeft } : undefined,
    };
  }

  /** A beat has told the roll of any loss. Once the grace is over, the era before is forgotten. */
  answered(): void {
    this.lostAfter = -Infinity;
    if (this.era.wasOpen) this.before = undefined;
  }

  private replaceEra(info: ServerInfo, address: string): void {
    this.era = new Era(info, address);
    this.membership.endCover();
  }

  /** Remembers the era that has just ended, if this process used it. */
  private follow(era: Era): void {
    if (era.reply) this.before = { hasOlder: era.hasOlder || this.before?.hasOlder === true };
  }
}

/** The history of each server. */
export class Histories {
  private readonly byServer = new WeakMap<Server, History>();

  of(server: Server): History {
    let history = this.byServer.get(server);
    if (!history) this.byServer.set(server, (history = new History()));
    return history;
  }

  /** While a reply is handled, this is that reply's era or an earlier one: replies come in order. */
  eraOf(server: Server): Era {
    return this.of(server).era;
  }

  needsLedger(server: Server): boolean {
    return this.of(server).eviction.needsLedger;
  }
}
