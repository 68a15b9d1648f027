import { ignore } from '../../common/ignore.js';
import { DONE, type LeaseAnswer } from '../../lock/store/store.js';
import type { LeaseRecord } from '../format/lease.js';
import { reservedValue, withPermits } from '../format/values.js';
import type { ConfirmedLease } from '../loss/confirmations.js';
import { isAlwaysNoted } from '../history/eviction.js';
import { RecentReleases } from '../loss/recent-releases.js';
import type { TakeBackLane } from '../loss/take-back-lane.js';
import type { Batch, Delay, Delivery, Request } from '../requests/lane.js';
import { Lane } from '../requests/lane.js';
import { RELEASE, RENEW } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

/** A lease, or a token that may have been granted although its request failed. */
type Released = ConfirmedLease | LeaseRecord;

interface Ending {
  readonly lease: Released;
  readonly keepFor: number;
  /** How the script is told of the lease. */
  readonly name: string;
  /** It ends no lease, and only clears a note from the ledger. */
  readonly clearsNote?: true;
  /** Set once a try has been cut off: whether a grace would then still have covered the lease. */
  wasInTime?: boolean;
}

type Release = Request<Ending, LeaseAnswer>;

export class ReleaseLane extends Lane<Release, Supervisor> {
  override readonly waitsForWrites = true;
  private readonly recent = new RecentReleases();

  constructor(
    session: Supervisor,
    private readonly takeBacks: TakeBackLane,
  ) {
    super(session);
  }

  submit(lease: Released, keepFor: number, answer: (answer: LeaseAnswer) => void): void {
    this.send(lease.key, { lease, keepFor, name: lease.token }, lease.ttl, answer);
  }

  /** The script ends no lease that is named with its permits. It sets those, and wakes a waiter. */
  shrink(lease: ConfirmedLease, answer: (answer: LeaseAnswer) => void): void {
    this.send(lease.key, { lease, keepFor: 0, name: withPermits(lease) }, lease.ttl, answer);
  }

  /** For a `minHold` that has ended. */
  clearNote(key: string, value: string): void {
    const lease = { key, token: value, ttl: 0 };
    this.send(key, { lease, keepFor: 0, name: value, clearsNote: true }, 0, ignore);
  }

  repeatLatest(server: Server): void {
    const { layout, settings, topology } = this.session;
    for (const { key, token } of this.recent.latest()) {
      if (topology.serverFor(layout.slot(layout.redisKey(key))) === server)
        this.submit({ key, token, ttl: settings.redisTimeout }, 0, ignore);
    }
  }

  override delayOn(): Delay | undefined {
    return this.takeBacks.whyReleasesWait();
  }

  override canJoin({ ask: first }: Release, { ask }: Release): boolean {
    return (
      first.keepFor === ask.keepFor &&
      first.clearsNote === ask.clearsNote &&
      first.lease.secret === ask.lease.secret
    );
  }

  encode(batch: Batch<Release>, server: Server): ScriptCall {
    const { ask, isAlone } = batch[0];
    const { keepFor, lease, name, clearsNote } = ask;
    const isNoted = clearsNote || isAlwaysNoted(keepFor) || server.history.eviction.needsLedger;
    const call = this.callOf(isAlone ? RENEW : RELEASE, batch, isNoted && !isAlone);
    if (isAlone) call.args.push(String(keepFor));
    const hasOneToken = batch.every((one) => one.ask.name === name);
    call.args.push(hasOneToken ? name : batch.map((one) => one.ask.name).join(' '));
    if (keepFor > 0 && !isAlone) call.args.push(String(keepFor));
    if (lease.secret) call.args.push(reservedValue(lease));
    return call;
  }

  answered(batch: Batch<Release>, reply: unknown, delivery: Delivery): void {
    const indexes = typeof reply === 'number' ? undefined : (reply as number[]);
    const gone = batch[0].isAlone ? indexes?.slice(1) : indexes;
    batch.forEach(({ ask: { lease, keepFor, wasInTime, name }, answer }, index) => {
      if (keepFor === 0 && name === lease.token) this.recent.add(lease.key, name, delivery.sentAt);
      if (!gone?.includes(index) || !('confirmation' in lease)) return answer(DONE);
      // The key is missing. If this release was sent twice, the first try may have deleted it, and all
      // is well. That holds only if Redis can't have lost the lease, and granted it anew, before then.
      const isSameEra = lease.confirmation.era === delivery.server.history.era;
      if (wasInTime !== undefined && (wasInTime || isSameEra)) return answer(DONE);
      // If it could be taken back, nobody else has had the key, and the work was alone to its end.
      this.takeBacks.forHolder(lease, reservedValue(lease), keepFor, delivery, answer);
    });
  }

  override interrupted(batch: Batch<Release>): Release[] {
    for (const { ask } of batch)
      ask.wasInTime ??= 'confirmation' in ask.lease && this.takeBacks.isInTime(ask.lease);
    return batch;
  }

  /** Alone, a release only shortens its lease, and wakes nobody. That can't clear a note or write a ticket. */
  override split([{ ask }]: Batch<Release>, server: Server): 'waits' | 'goes alone' {
    return ask.lease.secret || server.history.eviction.needsLedger ? 'waits' : 'goes alone';
  }
}
