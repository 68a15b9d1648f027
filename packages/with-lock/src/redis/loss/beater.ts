import type { Failure } from '../../lock/store.js';
import { SHORTEST_GRACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Era } from './era.js';
import { POLICY_NOTICED_IN } from './eviction.js';
import type { Graces } from './graces.js';
import type { RollLoss, History } from './history.js';
import type { BeatReply, WitnessReply } from './messages.js';
import type { Findings, Roll } from './roll.js';
import type { Surroundings } from './surroundings.js';

/** After Redis has refused a beat, requests for grants fail with that cause for this long. */
const REFUSAL_LASTS = 100;
/**
 * On a roll with more apps than this, each reads `INFO` and the witness less often: up to
 * `extraPause` later. Some app still reads them many times a second, and the others learn of a
 * change from the roll.
 */
const LONG_ROLL = { apps: 300, extraPause: 30_000 };

export interface BeatListener {
  /** The era's state has changed, so requests that wait for it may now be served or refused. */
  checked(): void;
  lossSeen(server: Server): void;
  graceBegan(left: number): void;
  graceEnded(): void;
  /** Leases must be renewed now: the server may have lost them, or they can now get a cover. */
  reconfirm(): void;
  /** The server has evicted keys lately. Nothing renews a `minHold`, so only this tells of its loss. */
  evicted(): void;
  /** There may be a new `Weakness` to report. */
  weakened(): void;
}

/** The beat's reply, or when to try again without one. */
export type Outcome = BeatReply | 'at once' | 'soon' | 'when INFO is due';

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
    this.history = session.histories.of(server);
  }

  get infoDueIn(): number {
    return this.infoDueAt - performance.now();
  }

  private get isOnLongRoll(): boolean {
    const { reply } = this.history.era;
    return reply !== undefined && reply.isOpen && reply.count > LONG_ROLL.apps;
  }

  /** Keeps a beat that is under way from sending more, which would put the app back on the roll. */
  stop(): void {
    this.isStopped = true;
  }

  async beat(): Promise<Outcome> {
    const { server, history, graces, roll } = this;
    const { socket } = server;
    const needsInfo = history.era.state.is === 'unchecked' || this.infoDueIn <= 0;
    const hasReadInfo = needsInfo && (await this.readInfo());
    const { era, lostAfter } = history;
    const isStale = (): boolean =>
      this.isStopped ||
      server.outage !== undefined ||
      socket !== server.socket ||
      era !== history.era ||
      lostAfter !== history.lostAfter;
    if (isStale()) return 'at once';
    if (graces.own === 0) return this.openAtOnce();

    const leavesWitnessToOthers = !needsInfo && this.isOnLongRoll;
    const asked = leavesWitnessToOthers ? undefined : await roll.askWitness(server);
    if (isStale()) return 'at once';
    if (asked?.kind === 'failed') return this.failed(asked);
    const witness = asked?.kind === 'reply' ? asked.reply : null;
    if (witness?.isByOlder && witness.isCurrent) era.hasOlder = true;
    const findings: Findings = { hasReadInfo, witness, rollLoss: await this.rollLoss(witness) };

    for (const slot of roll.slotsOf(server)) {
      if (isStale()) return 'at once';
      const answer = await roll.beat(server, slot, findings);
      if (isStale()) return 'at once';
      if (answer.kind === 'failed') return this.failed(answer);
      if (answer.kind === 'migrating') graces.slotsMoved(0);
      else if (answer.reply) return this.heard(answer.reply, slot, answer.sentAt);
      else return this.readInfoFirst(needsInfo);
    }
    return 'soon';
  }

  /** Gives whether it could. Only `INFO` shows a new eviction policy, or a failover behind a proxy. */
  private async readInfo(): Promise<boolean> {
    const { history, listener } = this;
    const [era, needsLedger] = [history.era, history.eviction.needsLedger];
    const usual = Math.min(this.graces.own / 2 || Infinity, POLICY_NOTICED_IN);
    // The extra pause is random, so that apps which booted together do not all read at the same
    // times.
    const more = this.isOnLongRoll ? Math.random() * LONG_ROLL.extraPause : 0;
    this.infoDueAt = performance.now() + usual + more;
    const wasRead = await this.server.readInfo();
    if (era !== history.era || needsLedger !== history.eviction.needsLedger) listener.reconfirm();
    else if (!history.eviction.isCalm) listener.evicted();
    listener.weakened();
    return wasRead;
  }

  /** The roll must be replaced, which only an app that has just read `INFO` may do. */
  private readInfoFirst(hasJustTried: boolean): Outcome {
    this.history.era.recheck();
    return hasJustTried ? 'soon' : 'at once';
  }

  /**
   * Whether the server may have lost a roll. It matters for a promoted server with no trace of any
   * app, which either was never used or has been emptied.
   */
  private async rollLoss(witness: WitnessReply | null): Promise<RollLoss> {
    const { era, eviction } = this.history;
    if (witness || era.reply || !era.info.promoted) return 'none';
    const wasFlushed = await this.server.wasFlushed();
    if (wasFlushed) return 'seen';
    const keepsRolls = eviction.mayTake === 'nothing' || eviction.mayTake === 'keys';
    return wasFlushed === false && keepsRolls ? 'none' : 'possible';
  }

  /** With `restartGrace: 0` the app is on no roll, and waits for no grace. */
  private openAtOnce(): Outcome {
    const { era } = this.history;
    if (era.state.is !== 'open') this.listener.checked();
    era.state = { is: 'open' };
    return 'when INFO is due';
  }

  private failed({ cause, final }: Failure): Outcome {
    this.history.era.failedCheck(cause, final ? REFUSAL_LASTS : 0);
    if (final) this.listener.checked();
    return 'soon';
  }

  private heard(reply: BeatReply, slot: number, sentAt: number): Outcome {
    const { server, history, graces, listener } = this;
    const { settings, topology } = this.session;
    const { membership } = history;
    const { state: before, reply: replyBefore } = history.era;
    const isNewEra = replyBefore && reply.isLoss && reply.since !== replyBefore.since;
    if (isNewEra) history.lossFound();
    const { era, eviction } = history;
    const isNewRoll = membership.heard(reply, slot, graces.own);
    graces.slotsMoved(reply.reshardedAgo);
    const joinWithin = reply.isOpen && !membership.cover ? settings.redisTimeout / 4 : 0;
    era.settle(reply, graces.inDoubtFor, joinWithin);
    history.answered();
    eviction.heard(reply.ledger, era.wasOpen);
    // Another app has read something new in `INFO`, so this one reads it too.
    if ((isNewRoll && replyBefore) || reply.mayTake !== eviction.mayTake) this.infoDueAt = 0;
    // Writes the era to the witness before anything is granted, so that processes of 0.2 know of
    // it.
    if (before.is === 'unchecked' || isNewEra) void this.roll.askWitness(server);
    if (isNewRoll && reply.isLoss) listener.lossSeen(server);
    if (isNewRoll) listener.reconfirm();
    this.report(before.is);

    topology.provePrimary(server, (failure) => {
      if (failure || era !== history.era || !membership.proven(reply, sentAt)) return;
      const { state } = era;
      era.joined();
      listener.reconfirm();
      this.report(state.is);
    });
    return reply;
  }

  private report(before: Era['state']['is']): void {
    const { era } = this.history;
    const graceLeft = era.reply?.graceLeft ?? 0;
    if (graceLeft > SHORTEST_GRACE && !era.isAnnounced) {
      era.isAnnounced = true;
      this.listener.graceBegan(graceLeft);
    }
    if (era.state.is === before) return;
    this.listener.checked();
    if (era.state.is === 'open') this.listener.graceEnded();
  }
}
