import { GONE } from '../../lock/store/store.js';
import { reservedValue, shareArguments } from '../format/values.js';
import type { Batch, Delay, Delivery, Request } from '../requests/lane.js';
import { Lane } from '../requests/lane.js';
import { TAKE_BACK } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Beats } from './beats.js';
import type {
  Confirmations,
  ConfirmedLease,
  RenewalOfLease,
  RenewAnswer,
} from './confirmations.js';
import { isAlwaysNoted } from '../history/eviction.js';
import type { Graces } from './graces.js';
import type { Surroundings } from './surroundings.js';

const IN_DOUBT: Delay = { cause: new Error('Redis has just failed over'), lasts: false };

/** A request is sent at once or not at all, since the time in which it is safe is running out. */
const NO_PATIENCE = 0;

interface LostLease extends RenewalOfLease {
  /** What the key should hold: the token, a reserved token or a ticket. */
  readonly value: string;
  /** Whether work runs under it. It may then overwrite another token, which must be older. */
  readonly isLive: boolean;
}

type TakeBack = Request<LostLease, RenewAnswer>;

/** Sets leases again that a restart, a failover or an eviction has lost. */
export class TakeBackLane extends Lane<TakeBack, Surroundings> {
  private inDoubtUntil = 0;

  constructor(
    session: Surroundings,
    private readonly graces: Graces,
    private readonly confirmations: Confirmations,
    private readonly beats: Beats,
  ) {
    super(session);
  }

  /** For a lease that a script has just found missing. Answers `gone` unless data loss can explain that. */
  forHolder(
    lease: ConfirmedLease,
    value: string,
    duration: number,
    { server }: Delivery,
    answer: (answer: RenewAnswer) => void,
  ): void {
    const era = server.history.era;
    const isSafe =
      this.isInTime(lease) && (duration === 0 || this.confirmations.mayCarryOver(lease, era));
    const mayBeLost = lease.confirmation.era !== era || this.graces.guardsLedgerOf(server);
    if (!isSafe || !mayBeLost) return answer(GONE);
    this.send(lease.key, { lease, value, duration, isLive: true }, NO_PATIENCE, answer);
  }

  forMinHold(lease: ConfirmedLease, duration: number, answer: TakeBack['answer']): void {
    const value = reservedValue(lease);
    this.send(lease.key, { lease, value, duration, isLive: false }, NO_PATIENCE, answer);
  }

  /** Whether the lease's last confirmation is so recent that no grace since then can have ended. */
  isInTime({ confirmation }: ConfirmedLease): boolean {
    return performance.now() < confirmation.sentAt + this.graces.safeFor(confirmation);
  }

  /**
   * Releases wait while a request of this lane has gone unanswered, since that may still arrive. If the
   * key had been released and granted to another by then, it would overwrite that holder.
   */
  whyReleasesWait(): Delay | undefined {
    return this.inDoubtUntil > 0 && performance.now() < this.inDoubtUntil ? IN_DOUBT : undefined;
  }

  override canJoin(first: TakeBack, takeBack: TakeBack): boolean {
    return isNoted(first) === isNoted(takeBack);
  }

  encode(batch: Batch<TakeBack>, server: Server): ScriptCall {
    const call = this.callOf(
      TAKE_BACK,
      batch,
      server.history.eviction.needsLedger || isNoted(batch[0]),
    );
    call.args.push(this.graces.guardsLedgerOf(server) ? server.history.eviction.oldCount : '');
    for (const { lease, value, duration, isLive } of batch.map(({ ask }) => ask)) {
      const { era, serverTime } = lease.confirmation;
      const flags = [era !== server.history.era, isLive].map((flag) => (flag ? '1' : '0'));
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
    if (!history.era.info.showsEveryEra) {
      for (const { ask } of taken) if (ask.isLive) history.suspect(ask.lease.confirmation.sentAt);
      this.beats.review();
    }
    this.confirmations.renew(delivery, serverTime, taken);
    for (const index of refused) batch[index]?.answer(GONE);
  }

  override interrupted(batch: Batch<TakeBack>): TakeBack[] {
    this.inDoubtUntil = performance.now() + this.session.topology.overlap;
    return batch;
  }
}

function isNoted({ ask: { lease, value, duration } }: TakeBack): boolean {
  return value !== lease.token && isAlwaysNoted(duration);
}
