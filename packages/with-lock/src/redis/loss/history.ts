import type { ServerInfo } from '../servers/server-info.js';
import { NO_INFO } from '../servers/server-info.js';
import type { Server } from '../servers/server.js';
import type { Takeover } from '../servers/topology.js';
import { Era } from './era.js';
import { Eviction } from './eviction.js';
import { Membership } from './membership.js';
import type { BeatOfEra, WitnessReply } from './messages.js';

/** What this process knows of one primary's data: its present era, and what came before. */
export class History {
  era = new Era(NO_INFO, '');
  membership = new Membership();
  readonly eviction = new Eviction();
  /** A lease that was confirmed at this time may have been lost, and no beat has said so yet. */
  lostAfter = -Infinity;
  /** The era before this one, if this process used it. */
  private before: Pick<Era, 'hasOlder'> | undefined;
  /** On Cluster, a time at which the server had no slot. */
  private slotlessAt = -Infinity;

  /** `INFO` has been read. Where it can't tell servers apart, any new socket may lead to another. */
  described(info: ServerInfo, address: string, socket: 'new' | 'same'): void {
    const { era } = this;
    const isSameIdentity = info.identity === era.info.identity;
    if (isSameIdentity && (socket === 'same' || info.showsEveryEra)) return;
    this.replaceEra(info, address);
    if (isSameIdentity) {
      // The next beat will show whether anything was lost.
      if (info.identity !== undefined) this.era.since = era.since;
      Object.assign(this.era, {
        reply: era.reply,
        hasOlder: era.hasOlder,
        isAnnounced: era.isAnnounced,
      });
      return;
    }
    this.membership.forgetLastBeat();
    // A promoted primary forgets that it was, once its last replica has been gone for long.
    const isSameRun = info.runId === era.info.runId && !info.promoted;
    if (isSameRun) this.era.hasOlder = era.hasOlder;
    else this.follow(era);
    if (!isSameRun) this.lostAfter = Math.max(this.lostAfter, era.usedAt);
  }

  /** A beat has shown a loss that `INFO` did not. */
  lossFound(): void {
    const { era } = this;
    this.replaceEra(era.info, era.address);
    this.era.since = performance.now();
    this.follow(era);
    // A process of 0.2 that sees the same identity goes on, and never says so.
    this.era.hasOlder = era.hasOlder && era.info.identity !== undefined;
  }

  /** Has the next beat begin a grace, unless one has begun since. */
  suspect(confirmedAt: number): void {
    if (confirmedAt <= this.lostAfter) return;
    this.lostAfter = confirmedAt;
    this.era.recheck();
  }

  /** On Cluster, the server has slots that another had. Their keys have come along only if that is well. */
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
    // An early end of its grace did not wait for the holders of these slots.
    if (this.era.wholeGraceEndsAt > performance.now()) this.era.recheck();
  }

  /**
   * @param forgetting Whether the server may have dropped a roll that it had, by a flush or an eviction.
   * @param olderGrace For how long a process of 0.2 trusts a lease.
   */
  toBeat(witness: WitnessReply | null, forgetting: Forgetting, olderGrace: number): BeatOfEra {
    const { era, before } = this;
    const { info } = era;
    const now = performance.now();
    const age = Math.max(now - era.since, witness?.isCurrent && !before ? witness.age : 0);
    const isUnused = !before && !witness && !era.reply && forgetting === 'none';
    // A node that has run since before it had a slot has lost no lease.
    const isNewNode = !info.promoted && info.identity !== undefined && era.since <= this.slotlessAt;
    const hasOlder = era.hasOlder || before?.hasOlder || witness?.isByOlder;
    const graceLeft = witness?.isByOlder && witness.isCurrent ? witness.graceLeft : 0;
    return {
      server: info.identity ?? '',
      isUnsure: !info.showsEveryEra,
      isLocal: era.isOnThisMachine,
      age: Math.floor(age),
      // With no trace of any app, a promotion was before our time.
      ageIfUnused: Math.floor(isUnused ? Math.max(age, info.uptime) : age),
      seesLoss: before !== undefined,
      findsTrace: witness?.isCurrent === false || forgetting === 'seen',
      wasOpen: era.wasOpen || isNewNode,
      older: hasOlder ? { grace: olderGrace, graceLeft } : undefined,
    };
  }

  /** The roll has heard of any loss. Once the grace is over, the era before no longer matters. */
  answered(): void {
    this.lostAfter = -Infinity;
    if (this.era.wasOpen) this.before = undefined;
  }

  private replaceEra(info: ServerInfo, address: string): void {
    this.era = new Era(info, address);
    this.membership.endCover();
  }

  private follow(era: Era): void {
    if (era.reply) this.before = { hasOlder: era.hasOlder || this.before?.hasOlder === true };
  }
}

export type Forgetting = 'none' | 'possible' | 'seen';

/** The history of each server. */
export class Histories {
  private readonly byServer = new WeakMap<Server, History>();

  of(server: Server): History {
    let history = this.byServer.get(server);
    if (!history) this.byServer.set(server, (history = new History()));
    return history;
  }

  /** Replies come in order, so while one is handled, this is the era that gave it or an earlier one. */
  eraOf(server: Server): Era {
    return this.of(server).era;
  }

  needsLedger(server: Server): boolean {
    return this.of(server).eviction.needsLedger;
  }
}
