import type { Failure } from '../../lock/store/store.js';
import { SHORTEST_GRACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Era } from '../history/era.js';
import { POLICY_NOTICED_IN } from '../history/eviction.js';
import type { Graces } from './graces.js';
import type { History } from '../history/history.js';
import type { BeatReply } from '../history/messages.js';
import { rulingOn, type Purpose, type Roll } from './roll.js';
import type { Surroundings } from './surroundings.js';
import { judge } from './verdict.js';

// One failover, from top to bottom:
//
// 1. The connection comes back, and INFO shows another server. `History.described` begins a new era, in which
//    nothing is granted or renewed yet.
// 2. `Beater.beat` finds a roll that it did not expect. `judge` says that data may be lost, and the next
//    script begins a new roll, in its grace.
// 3. `Beater.heard` has each lease renewed. `TakeBackLane` sets those again that are missing.
// 4. Once none is left, `Membership` adds a check-in to the next beat.
// 5. When all apps have checked in, or the whole grace has passed, a reply says that the roll is open.
//    `Era.settle` then lets grants go on.

/** After Redis has refused a beat, requests for grants fail with that cause for this long. */
const REFUSAL_LASTS = 100;
/**
 * On a roll with more apps than this, each reads `INFO` less often: up to `extraPause` later. Some app
 * still reads it many times a second, and the others learn of a change from the roll.
 */
const LONG_ROLL = { apps: 300, extraPause: 30_000 };

export interface BeatListener {
  /** The era's state has changed, so requests that wait for it may now be served or refused. */
  checked(): void;
  lossSeen(server: Server): void;
  /** @param mayEndEarly Whether this app knows who must check in. */
  graceBegan(left: number, mayEndEarly: boolean): void;
  graceEnded(): void;
  /** Leases must be renewed now: the server may have lost them, or they can now get a cover. */
  reconfirm(): void;
  /** The server has evicted keys lately. Nothing renews a `minHold`, so only this tells of its loss. */
  evicted(): void;
  /** There may be a new `Limitation` to report. */
  limitationFound(): void;
}

/** The beat's reply, or when to try again without one. */
export type Outcome = BeatReply | 'at once' | 'soon' | 'when INFO is due' | 'has left';

/** Makes one server's beats, one at a time, and acts on what they show. */
export class Beater {
  private infoDueAt = 0;
  private isStopped = false;
  private readonly history: History;

  constructor(
    private readonly server: Server,
    private readonly session: Surroundings,
    private readonly graces: Graces,
    private readonly roll: Roll,
    private readonly listener: BeatListener,
  ) {
    this.history = server.history;
  }

  get infoDueIn(): number {
    return this.infoDueAt - performance.now();
  }

  /** Keeps a beat that is under way from sending more, which would put the app back on the roll. */
  stop(): void {
    this.isStopped = true;
  }

  /** @param leaves The app is not to be on the roll afterwards. It still begins one that is missing. */
  async beat(leaves: boolean): Promise<Outcome> {
    const { server, history, graces, roll } = this;
    const hasReadInfo = this.infoDueIn <= 0 && (await this.readInfo());
    if (graces.own === 0) return leaves ? 'has left' : this.openAtOnce();
    for (const slot of roll.slotsOf(server)) {
      const outcome = await this.beatIn(slot, { leaves, hasReadInfo });
      if (outcome !== 'migrating') return outcome;
      graces.slotsMoved(0);
    }
    history.era.failedCheck(new Error('The slots of the roll are migrating'), 0);
    return 'soon';
  }

  private async beatIn(slot: number, purpose: Purpose): Promise<Outcome | 'migrating'> {
    const { server, history, roll } = this;
    const { socket } = server;
    const { era, lostAfter } = history;
    const isStale = (): boolean =>
      this.isStopped ||
      server.outage !== undefined ||
      socket !== server.socket ||
      era !== history.era ||
      lostAfter !== history.lostAfter;
    if (isStale()) return 'at once';
    const answer = await roll.beat(server, slot, purpose);
    if (isStale()) return 'at once';
    if (answer.kind !== 'reply')
      return answer.kind === 'failed' ? this.failed(answer) : 'migrating';
    const { reply, sentAt } = answer;
    if (reply.is === 'reply') return this.heard(reply, slot, sentAt, purpose.leaves);

    // INFO must be newer than the sighting, or the roll of a server that has just been promoted would look like another's.
    era.recheck();
    const hasReadInfo = await this.readInfo();
    if (isStale()) return 'at once';
    if (!hasReadInfo) return this.failed({ kind: 'failed', cause: new Error('INFO has failed') });
    const { newRoll } = judge(roll.evidence(server, slot, reply, sentAt));
    return this.beatIn(slot, { ...purpose, hasReadInfo, ruling: rulingOn(reply, newRoll) });
  }

  /** Gives whether it could. Only `INFO` shows a new eviction policy, or a failover behind a proxy. */
  private async readInfo(): Promise<boolean> {
    const { history, listener } = this;
    const { reply } = history.era;
    const { needsLedger } = history.eviction;
    const usual = Math.min(this.graces.own / 2 || Infinity, POLICY_NOTICED_IN);
    // The extra pause is random, so that apps which booted together do not all read at the same times.
    const isLong = reply?.isOpen && reply.count > LONG_ROLL.apps;
    this.infoDueAt =
      performance.now() + usual + (isLong ? Math.random() * LONG_ROLL.extraPause : 0);
    const wasRead = await this.server.readInfo();
    if (needsLedger !== history.eviction.needsLedger) listener.reconfirm();
    else if (!history.eviction.isCalm) listener.evicted();
    listener.limitationFound();
    return wasRead;
  }

  /** With `restartGrace: 0` the app is on no roll, and waits for no grace. */
  private openAtOnce(): Outcome {
    const { era } = this.history;
    if (era.state.is === 'open') return 'when INFO is due';
    era.state = { is: 'open' };
    this.listener.reconfirm();
    this.listener.checked();
    return 'when INFO is due';
  }

  private failed({ cause, final }: Failure): Outcome {
    this.history.era.failedCheck(cause, final ? REFUSAL_LASTS : 0);
    if (final) this.listener.checked();
    return 'soon';
  }

  private heard(reply: BeatReply, slot: number, sentAt: number, hasLeft: boolean): Outcome {
    const { server, history, graces, listener } = this;
    const { settings, topology } = this.session;
    const { membership, eviction } = history;
    const { state: before, reply: replyBefore } = history.era;
    const isNewRoll = reply.roll !== membership.lastBeatIn(slot)?.roll;
    if (replyBefore && reply.isLoss && reply.since !== replyBefore.since) history.lossFound();
    const { era } = history;
    const hasNewCover = membership.heard(reply, slot, hasLeft ? 0 : graces.own);
    graces.slotsMoved(reply.reshardedAgo);
    const joinWithin = reply.isOpen && !membership.isKnown ? settings.redisTimeout / 4 : 0;
    era.settle(reply, graces.inDoubtFor, joinWithin);
    history.answered();
    eviction.heard(reply.ledger, era.wasOpen);
    // Another app has read something new in `INFO`, so this one reads it too.
    if (reply.mayTake !== eviction.mayTake) this.infoDueAt = 0;
    if (isNewRoll && reply.isLoss) listener.lossSeen(server);
    if (hasNewCover) listener.reconfirm();
    this.report(before.is);
    if (hasLeft) {
      // With no beats a loss would go unnoticed, so the next grant must wait for a new one.
      era.recheck();
      return 'has left';
    }

    topology.provePrimary(server, (failure) => {
      if (failure || era !== history.era) return;
      const { state } = era;
      membership.proven(reply, sentAt);
      if (membership.isKnown) era.joined();
      this.report(state.is);
    });
    return reply;
  }

  private report(before: Era['state']['is']): void {
    const { era, membership } = this.history;
    const graceLeft = era.reply?.graceLeft ?? 0;
    if (graceLeft > SHORTEST_GRACE && !era.isAnnounced) {
      era.isAnnounced = true;
      this.listener.graceBegan(graceLeft, membership.remembered !== undefined);
    }
    if (era.state.is === before) return;
    this.listener.checked();
    if (era.state.is === 'open') this.listener.graceEnded();
  }
}
