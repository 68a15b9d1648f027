import { GONE } from '../../lock/store/store.js';
import { reservedValue, shareArguments } from '../format/values.js';
import { isAlwaysBackedUp } from '../history/eviction.js';
import type { Batch, Delay, Delivery, Request } from '../requests/operation.js';
import { Operation } from '../requests/operation.js';
import { TAKE_BACK } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type {
  Confirmations,
  ConfirmedLease,
  RenewalOfLease,
  RenewAnswer,
} from './confirmations.js';
import type { Graces } from './graces.js';
import type { HeartbeatScheduler } from './heartbeat-scheduler.js';
import type { StoreParts } from './store-parts.js';

const IN_DOUBT: Delay = { cause: new Error('Redis has just failed over'), failsAtOnce: false };

/** A request is sent at once or not at all, since the time in which it is safe is running out. */
const NO_RETRY = 0;

interface LostLease extends RenewalOfLease {
  /** What the key should hold: the token, a reserved token or a ticket. */
  readonly value: string;
  /** Whether work runs under it. It may then overwrite another token, which must be older. */
  readonly hasRunningWork: boolean;
}

type TakeBack = Request<LostLease, RenewAnswer>;

/** Sets leases again that a restart, a failover or an eviction has lost. */
export class TakeBackOperation extends Operation<TakeBack, StoreParts> {
  private inDoubtUntil = 0;

  constructor(
    parts: StoreParts,
    private readonly graces: Graces,
    private readonly confirmations: Confirmations,
    private readonly heartbeats: HeartbeatScheduler,
  ) {
    super(parts);
  }

  /** For a lease that a script has just found missing. Answers `gone` unless data loss can explain that. */
  forHolder(
    lease: ConfirmedLease,
    value: string,
    duration: number,
    { server }: Delivery,
    answer: (answer: RenewAnswer) => void,
  ): void {
    const epoch = server.history.epoch;
    const isSafe =
      this.isInTime(lease) && (duration === 0 || this.confirmations.mayCarryOver(lease, epoch));
    const mayBeLost = lease.confirmation.epoch !== epoch || this.graces.mayLoseBackup(server);
    if (!isSafe || !mayBeLost) return answer(GONE);
    this.send(lease.key, { lease, value, duration, hasRunningWork: true }, NO_RETRY, answer);
  }

  forMinHold(lease: ConfirmedLease, duration: number, answer: TakeBack['answer']): void {
    const value = reservedValue(lease);
    this.send(lease.key, { lease, value, duration, hasRunningWork: false }, NO_RETRY, answer);
  }

  /** Whether the lease's last confirmation is so recent that no grace since then can have ended. */
  isInTime({ confirmation }: ConfirmedLease): boolean {
    return performance.now() < confirmation.sentAt + this.graces.safeFor(confirmation);
  }

  /**
   * Releases wait while a take-back has gone unanswered, since it may still arrive. If the key had
   * been released and granted to another by then, it would overwrite that holder.
   */
  whyReleasesWait(): Delay | undefined {
    return this.inDoubtUntil > 0 && performance.now() < this.inDoubtUntil ? IN_DOUBT : undefined;
  }

  override canJoin(first: TakeBack, takeBack: TakeBack): boolean {
    return isBackedUp(first) === isBackedUp(takeBack);
  }

  encode(batch: Batch<TakeBack>, server: Server): ScriptCall {
    const call = this.callOf(
      TAKE_BACK,
      batch,
      server.history.eviction.needsBackup || isBackedUp(batch[0]),
    );
    call.args.push(this.graces.mayLoseBackup(server) ? server.history.eviction.stableCount : '');
    for (const { lease, value, duration, hasRunningWork } of batch.map(({ payload }) => payload)) {
      const { epoch, serverTime } = lease.confirmation;
      const flags = [epoch !== server.history.epoch, hasRunningWork].map((flag) =>
        flag ? '1' : '0',
      );
      call.args.push(
        value,
        `${duration}`,
        `${serverTime}`,
        ...flags,
        ...shareArguments(lease.share),
      );
    }
    return call;
  }

  answered(batch: Batch<TakeBack>, reply: unknown, delivery: Delivery): void {
    const [serverTime, ...refused] = reply as [number, ...number[]];
    const history = delivery.server.history;
    const taken = batch.filter((_, index) => !refused.includes(index));
    // Where `INFO` may hide a loss, a lease that was missing shows that there has been one.
    if (!history.epoch.info.showsEveryEpoch) {
      for (const { payload } of taken)
        if (payload.hasRunningWork) history.suspectLoss(payload.lease.confirmation.sentAt);
      this.heartbeats.review();
    }
    this.confirmations.renew(delivery, serverTime, taken);
    for (const index of refused) batch[index]?.answer(GONE);
  }

  override interrupted(batch: Batch<TakeBack>): TakeBack[] {
    this.inDoubtUntil = performance.now() + this.parts.topology.overlap;
    return batch;
  }
}

function isBackedUp({ payload: { lease, value, duration } }: TakeBack): boolean {
  return value !== lease.token && isAlwaysBackedUp(duration);
}
