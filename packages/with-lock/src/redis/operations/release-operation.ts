import { ignore } from '../../common/ignore.js';
import { DONE, type LeaseAnswer } from '../../lock/store/store.js';
import type { LeaseRecord } from '../format/lease.js';
import { reservedValue, withPermits } from '../format/values.js';
import { isAlwaysBackedUp } from '../history/eviction.js';
import type { ConfirmedLease } from '../loss/confirmations.js';
import { RecentReleases } from '../loss/recent-releases.js';
import type { TakeBackOperation } from '../loss/take-back-operation.js';
import type { Batch, Delay, Delivery, Request } from '../requests/operation.js';
import { Operation } from '../requests/operation.js';
import { RELEASE, RENEW } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';

/** A lease, or a token that may have been granted although its request failed. */
type Released = ConfirmedLease | LeaseRecord;

interface Ending {
  readonly lease: Released;
  readonly keepFor: number;
  /** How the script is told of the lease. */
  readonly name: string;
  /** It ends no lease, and only deletes an entry from the lease backup. */
  readonly clearsBackup?: true;
  /** Set once the connection has broken under it: whether the lease was then still in its safe time. */
  wasInTime?: boolean;
}

type Release = Request<Ending, LeaseAnswer>;

export class ReleaseOperation extends Operation<Release, Supervisor> {
  override readonly waitsForWrites = true;
  private readonly recent = new RecentReleases();

  constructor(
    parts: Supervisor,
    private readonly takeBacks: TakeBackOperation,
  ) {
    super(parts);
  }

  submit(lease: Released, keepFor: number, answer: (answer: LeaseAnswer) => void): void {
    this.send(lease.key, { lease, keepFor, name: lease.token }, lease.ttl, answer);
  }

  /** A lease that is named with its permits is not ended. The script sets those, and wakes a waiter. */
  shrink(lease: ConfirmedLease, answer: (answer: LeaseAnswer) => void): void {
    this.send(lease.key, { lease, keepFor: 0, name: withPermits(lease) }, lease.ttl, answer);
  }

  /** For a `minHold` that has ended. */
  clearBackup(key: string, value: string): void {
    const lease = { key, token: value, ttl: 0 };
    this.send(key, { lease, keepFor: 0, name: value, clearsBackup: true }, 0, ignore);
  }

  repeatLatest(server: Server): void {
    const { layout, settings, topology } = this.parts;
    for (const { key, token } of this.recent.latest()) {
      if (topology.serverFor(layout.slot(layout.redisKey(key))) === server)
        this.submit({ key, token, ttl: settings.redisTimeout }, 0, ignore);
    }
  }

  override delayOn(): Delay | undefined {
    return this.takeBacks.whyReleasesWait();
  }

  override canJoin({ payload: first }: Release, { payload }: Release): boolean {
    return (
      first.keepFor === payload.keepFor &&
      first.clearsBackup === payload.clearsBackup &&
      first.lease.secret === payload.lease.secret
    );
  }

  encode(batch: Batch<Release>, server: Server): ScriptCall {
    const { payload, isAlone } = batch[0];
    const { keepFor, lease, name, clearsBackup } = payload;
    const isBackedUp =
      clearsBackup || isAlwaysBackedUp(keepFor) || server.history.eviction.needsBackup;
    const call = this.callOf(isAlone ? RENEW : RELEASE, batch, isBackedUp && !isAlone);
    if (isAlone) call.args.push(String(keepFor));
    const hasOneToken = batch.every((one) => one.payload.name === name);
    call.args.push(hasOneToken ? name : batch.map((one) => one.payload.name).join(' '));
    if (keepFor > 0 && !isAlone) call.args.push(String(keepFor));
    if (lease.secret) call.args.push(reservedValue(lease));
    return call;
  }

  answered(batch: Batch<Release>, reply: unknown, delivery: Delivery): void {
    const indexes = typeof reply === 'number' ? undefined : (reply as number[]);
    const gone = batch[0].isAlone ? indexes?.slice(1) : indexes;
    batch.forEach(({ payload: { lease, keepFor, wasInTime, name }, answer }, index) => {
      if (keepFor === 0 && name === lease.token) this.recent.add(lease.key, name, delivery.sentAt);
      if (!gone?.includes(index) || !('confirmation' in lease)) return answer(DONE);
      // The key is missing. If this release was sent twice, the first try may have deleted it, and all
      // is well. That holds only if Redis can't have lost the lease, and granted it anew, before then.
      const isSameEpoch = lease.confirmation.epoch === delivery.server.history.epoch;
      if (wasInTime !== undefined && (wasInTime || isSameEpoch)) return answer(DONE);
      // Redis may have lost the lease. If it can be taken back, nobody else has had the key
      // meanwhile, so the release counts as done.
      this.takeBacks.forHolder(lease, reservedValue(lease), keepFor, delivery, answer);
    });
  }

  override interrupted(batch: Batch<Release>): Release[] {
    for (const { payload } of batch)
      payload.wasInTime ??=
        'confirmation' in payload.lease && this.takeBacks.isInTime(payload.lease);
    return batch;
  }

  /**
   * A release that goes alone uses the renewal's script, which needs no state. That wakes nobody,
   * and can't delete a backup entry or write a ticket, so such releases wait.
   */
  override split([{ payload }]: Batch<Release>, server: Server): 'waits' | 'goes alone' {
    return payload.lease.secret || server.history.eviction.needsBackup ? 'waits' : 'goes alone';
  }
}
