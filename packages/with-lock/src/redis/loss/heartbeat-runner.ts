import type { Failure } from '../../lock/store/store.js';
import type { Epoch } from '../history/epoch.js';
import { POLICY_NOTICED_IN } from '../history/eviction.js';
import type { History } from '../history/history.js';
import type { HeartbeatReply } from '../history/messages.js';
import { SHORTEST_GRACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Graces } from './graces.js';
import type { HeartbeatOperation, HeartbeatOptions } from './heartbeat-operation.js';
import { resolveMismatch } from './resolution.js';
import type { StoreParts } from './store-parts.js';

// One failover, in order:
//
// 1. The connection comes back, and INFO shows another server. `History.infoRead` begins a new
//    epoch, in which nothing is granted or renewed yet.
// 2. The heartbeat finds a member list that it did not expect. `judge` says that data may be lost,
//    and a second heartbeat begins a new list, with a grace.
// 3. `replied` has each lease renewed. `TakeBackOperation` sets those again that are missing.
// 4. Once all leases are back, `Membership` adds a check-in to the next heartbeat.
// 5. When all apps have checked in, or the whole grace has passed, a reply says that the grace is
//    over. `Epoch.update` then lets grants go on.

/** After Redis has refused a heartbeat, requests for grants fail with that cause for this long. */
const REFUSAL_LASTS = 100;
/**
 * On a list with more apps than this, each reads `INFO` up to `extraPause` later. Some app still
 * reads it many times a second, and the others learn of a change from the list.
 */
const LONG_LIST = { apps: 300, extraPause: 30_000 };

export interface HeartbeatListener {
  /** The epoch's state has changed, so requests that wait for it may now be served or refused. */
  stateChanged(): void;
  lossSeen(server: Server): void;
  /** @param mayEndEarly Whether this app knows who must check in. */
  graceBegan(left: number, mayEndEarly: boolean): void;
  graceEnded(): void;
  /** Leases must be renewed now. The server may have lost them, or a new safe period has begun. */
  renewAll(): void;
  /** The server has evicted keys lately. Nothing renews a `minHold`, so its loss would go unnoticed. */
  evicted(): void;
  /** There may be a new `Limitation` to report. */
  limitationFound(): void;
}

/** The heartbeat's reply, or when to try again without one. */
export type Outcome = HeartbeatReply | 'at once' | 'soon' | 'when INFO is due' | 'has left';

/** Makes one server's heartbeats, one at a time, and acts on what they show. */
export class HeartbeatRunner {
  private infoDueAt = 0;
  private isStopped = false;
  private readonly history: History;

  constructor(
    private readonly server: Server,
    private readonly parts: StoreParts,
    private readonly graces: Graces,
    private readonly operation: HeartbeatOperation,
    private readonly listener: HeartbeatListener,
  ) {
    this.history = server.history;
  }

  get infoDueIn(): number {
    return this.infoDueAt - performance.now();
  }

  /** Keeps a run that is under way from sending more, which would put the app back on the list. */
  stop(): void {
    this.isStopped = true;
  }

  /** @param leaves Takes the app off the list. It still begins a list if there is none. */
  async run(leaves: boolean): Promise<Outcome> {
    const { server, history, graces } = this;
    const { layout, topology } = this.parts;
    const hasReadInfo = this.infoDueIn <= 0 && (await this.readInfo());
    if (graces.restartGrace === 0) return leaves ? 'has left' : this.grantAtOnce();
    // The list's second slot is used while its first migrates.
    const { onlySlot } = layout;
    for (const slot of onlySlot === undefined ? topology.listSlotsOf(server) : [onlySlot]) {
      const outcome = await this.sendIn(slot, { leaves, hasReadInfo });
      if (outcome !== 'migrating') return outcome;
      graces.slotsMoved(0);
    }
    history.epoch.failedCheck(new Error('The slots of the member list are migrating'), 0);
    return 'soon';
  }

  private async sendIn(slot: number, options: HeartbeatOptions): Promise<Outcome | 'migrating'> {
    const { server, history, graces, operation } = this;
    const { socket } = server;
    const { epoch, lostAfter } = history;
    const isStale = (): boolean =>
      this.isStopped ||
      server.outage !== undefined ||
      socket !== server.socket ||
      epoch !== history.epoch ||
      lostAfter !== history.lostAfter;
    if (isStale()) return 'at once';
    const answer = await operation.submit(server, slot, options);
    if (isStale()) return 'at once';
    if (answer.kind !== 'reply')
      return answer.kind === 'failed' ? this.failed(answer) : 'migrating';
    const { reply, sentAt } = answer;
    if (reply.is === 'reply') return this.replied(reply, slot, sentAt, options.leaves);

    // INFO is read again, since it must be newer than the mismatch. After a promotion just now, an
    // older INFO would make the new list look like that of another server.
    epoch.setUnchecked();
    const hasReadInfo = await this.readInfo();
    if (isStale()) return 'at once';
    if (!hasReadInfo) return this.failed({ kind: 'failed', cause: new Error('INFO has failed') });
    const { overlap } = this.parts.topology;
    const resolution = resolveMismatch({ mismatch: reply, slot, sentAt }, server, graces, overlap);
    return this.sendIn(slot, { ...options, hasReadInfo, resolution });
  }

  /** Gives whether it could. Only `INFO` shows a new eviction policy, or a failover behind a proxy. */
  private async readInfo(): Promise<boolean> {
    const { history, listener } = this;
    const { reply } = history.epoch;
    const { needsBackup } = history.eviction;
    const usual = Math.min(this.graces.restartGrace / 2 || Infinity, POLICY_NOTICED_IN);
    // The extra pause is random, so that apps which booted together do not all read at once.
    const isLong = reply?.isComplete && reply.count > LONG_LIST.apps;
    this.infoDueAt =
      performance.now() + usual + (isLong ? Math.random() * LONG_LIST.extraPause : 0);
    const wasRead = await this.server.readInfo();
    if (needsBackup !== history.eviction.needsBackup) listener.renewAll();
    else if (!history.eviction.isStable) listener.evicted();
    listener.limitationFound();
    return wasRead;
  }

  /** With `restartGrace: 0` the app is on no member list, and waits for no grace. */
  private grantAtOnce(): Outcome {
    const { epoch } = this.history;
    if (epoch.state.is === 'granting') return 'when INFO is due';
    epoch.state = { is: 'granting' };
    this.listener.renewAll();
    this.listener.stateChanged();
    return 'when INFO is due';
  }

  private failed({ cause, final }: Failure): Outcome {
    this.history.epoch.failedCheck(cause, final ? REFUSAL_LASTS : 0);
    if (final) this.listener.stateChanged();
    return 'soon';
  }

  private replied(reply: HeartbeatReply, slot: number, sentAt: number, hasLeft: boolean): Outcome {
    const { server, history, graces, listener } = this;
    const { settings, topology } = this.parts;
    const { membership, eviction } = history;
    const { state: before, reply: replyBefore } = history.epoch;
    const isNewList = reply.listName !== membership.lastHeartbeatIn(slot)?.listName;
    if (replyBefore && reply.showsEarlierUse && reply.since !== replyBefore.since)
      history.lossFound();
    const { epoch } = history;
    const hasNewPeriod = membership.replied(reply, slot, hasLeft ? 0 : graces.restartGrace);
    graces.slotsMoved(reply.reshardedAgo);
    const joinWithin =
      reply.isComplete && !membership.isAcknowledged ? settings.redisTimeout / 4 : 0;
    epoch.update(reply, graces.noEarlyEndFor, joinWithin);
    history.heartbeatAnswered();
    eviction.backupSeen(reply.backupSince, epoch.isGraceOver);
    // Another app has read something new in `INFO`, so this one reads it too.
    if (reply.mayTake !== eviction.mayTake) this.infoDueAt = 0;
    if (isNewList && reply.showsEarlierUse) listener.lossSeen(server);
    if (hasNewPeriod) listener.renewAll();
    this.report(before.is);
    if (hasLeft) {
      // With no heartbeats a loss would go unnoticed, so the next grant must wait for a new one.
      epoch.setUnchecked();
      return 'has left';
    }

    topology.provePrimary(server, (failure) => {
      if (failure || epoch !== history.epoch) return;
      const { state } = epoch;
      membership.proven(reply, sentAt);
      if (membership.isAcknowledged) epoch.acknowledged();
      this.report(state.is);
    });
    return reply;
  }

  private report(before: Epoch['state']['is']): void {
    const { epoch, membership } = this.history;
    const graceLeft = epoch.reply?.graceLeft ?? 0;
    if (graceLeft > SHORTEST_GRACE && !epoch.isAnnounced) {
      epoch.isAnnounced = true;
      this.listener.graceBegan(graceLeft, membership.remembered !== undefined);
    }
    if (epoch.state.is === before) return;
    this.listener.stateChanged();
    if (epoch.state.is === 'granting') this.listener.graceEnded();
  }
}
