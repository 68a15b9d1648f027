import { ignore } from '../../ignore.js';
import type { LeaseId, ReleaseAnswer } from '../../lock/store.js';
import { RELEASED } from '../../lock/store.js';
import type { Layout } from '../format/layout.js';
import { restingValue, withPlaces } from '../format/values.js';
import { confirmationOf } from '../loss/confirmations.js';
import { isAlwaysNoted } from '../loss/eviction.js';
import { RecentReleases } from '../loss/recent-releases.js';
import type { TakeBackLane } from '../loss/take-back-lane.js';
import type { Batch, Delay, Delivery, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { RELEASE, RENEW } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

/** A lease, or a token that may have been granted although its request failed. */
type Released = LeaseId | Pick<LeaseId, 'key' | 'token' | 'ttl' | 'secret'>;

class Release extends Request<ReleaseAnswer> {
  /** Set once a try has been cut off: whether a grace would then still have covered the lease. */
  wasInTime: boolean | undefined = undefined;
  /** It ends no lease, and only clears a note from the ledger. */
  clearsNote = false;

  constructor(
    layout: Layout,
    readonly lease: Released,
    readonly keepFor: number,
    answer: (answer: ReleaseAnswer) => void,
    /** How the script is told of the lease. */
    readonly name = lease.token,
  ) {
    super(layout, lease.key, lease.ttl, answer);
  }
}

export class ReleaseLane extends Lane<Release> {
  override readonly waitsForWrites = true;
  private readonly recent = new RecentReleases();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly takeBacks: TakeBackLane,
  ) {
    super(supervisor.layout);
  }

  submit(lease: Released, keepFor: number, answer: (answer: ReleaseAnswer) => void): void {
    this.supervisor.dispatcher.submit(this, new Release(this.layout, lease, keepFor, answer));
  }

  /** The script ends no lease that is named with its places. It sets those, and wakes a waiter. */
  shrink(lease: LeaseId, answer: (answer: ReleaseAnswer) => void): void {
    const release = new Release(this.layout, lease, 0, answer, withPlaces(lease));
    this.supervisor.dispatcher.submit(this, release);
  }

  /** For a `minHold` that has ended. */
  clearNote(key: string, value: string): void {
    const release = new Release(this.layout, { key, token: value, ttl: 0 }, 0, ignore);
    release.clearsNote = true;
    this.supervisor.dispatcher.submit(this, release);
  }

  repeatLatest(server: Server): void {
    const { layout, settings, topology } = this.supervisor;
    for (const { key, token } of this.recent.latest()) {
      if (topology.serverFor(layout.slot(layout.redisKey(key))) === server)
        this.submit({ key, token, ttl: settings.redisTimeout }, 0, ignore);
    }
  }

  override delayOn(): Delay | undefined {
    return this.takeBacks.whyReleasesWait();
  }

  override canJoin(first: Release, { keepFor, lease, clearsNote }: Release): boolean {
    return (
      first.keepFor === keepFor &&
      first.clearsNote === clearsNote &&
      first.lease.secret === lease.secret
    );
  }

  encode(batch: Batch<Release>, server: Server): ScriptCall {
    const { keepFor, lease, name, isAlone } = batch[0];
    const call = this.callOf(
      isAlone ? RENEW : RELEASE,
      batch,
      this.takesLedger(batch[0], server) && !isAlone,
    );
    if (isAlone) call.args.push(String(keepFor));
    const hasOneToken = batch.every((one) => one.name === name);
    call.args.push(hasOneToken ? name : batch.map((one) => one.name).join(' '));
    if (keepFor > 0 && !isAlone) call.args.push(String(keepFor));
    if (lease.secret) call.args.push(restingValue(lease));
    return call;
  }

  answered(batch: Batch<Release>, reply: unknown, delivery: Delivery): void {
    const indexes = typeof reply === 'number' ? undefined : (reply as number[]);
    const gone = batch[0].isAlone ? indexes?.slice(1) : indexes;
    batch.forEach(({ lease, keepFor, answer, wasInTime, name }, index) => {
      if (keepFor === 0 && name === lease.token) this.recent.add(lease.key, name, delivery.sentAt);
      if (!gone?.includes(index) || !('confirmation' in lease)) return answer(RELEASED);
      // The key is missing. If this release was sent twice, the first try may have deleted it, and all
      // is well. That holds only if Redis can't have lost the lease, and granted it anew, before then.
      const isSameEra =
        confirmationOf(lease).era === this.supervisor.histories.eraOf(delivery.server);
      if (wasInTime !== undefined && (wasInTime || isSameEra)) return answer(RELEASED);
      // If it could be taken back, nobody else has had the key, and the work was alone to its end.
      this.takeBacks.forHolder(lease, restingValue(lease), keepFor, delivery, (taken) =>
        answer(taken.kind === 'renewed' ? RELEASED : taken),
      );
    });
  }

  override interrupted(batch: Batch<Release>): Release[] {
    for (const release of batch) {
      release.wasInTime ??=
        'confirmation' in release.lease && this.takeBacks.isInTime(release.lease);
    }
    return batch;
  }

  /** Alone, a release only shortens its lease, and wakes nobody. That can't clear a note or write a ticket. */
  override split([{ lease }]: Batch<Release>, server: Server): 'waits' | 'goes alone' {
    return lease.secret || this.supervisor.histories.needsLedger(server) ? 'waits' : 'goes alone';
  }

  private takesLedger({ keepFor, clearsNote }: Release, server: Server): boolean {
    return clearsNote || isAlwaysNoted(keepFor) || this.supervisor.histories.needsLedger(server);
  }
}
