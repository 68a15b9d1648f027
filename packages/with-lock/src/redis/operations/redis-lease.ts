import type { LeaseCallback, Permits, Share, StoredLease } from '../../lock/store/store.js';
import { reservedValue } from '../format/values.js';
import type { Confirmation, ConfirmedLease } from '../loss/confirmations.js';
import type { Graces } from '../loss/graces.js';
import type { ReservedKeys } from '../loss/reserved-keys.js';
import type { ReleaseOperation } from './release-operation.js';
import type { RenewOperation } from './renew-operation.js';

/** What the leases of one session share. */
export interface Leases {
  /** How many are neither released nor abandoned. */
  held: number;
  readonly graces: Graces;
  readonly renewals: RenewOperation;
  readonly releases: ReleaseOperation;
  readonly reserved: ReservedKeys;
}

/** A lease that Redis has granted. It remembers all that is needed to take it back if Redis loses it. */
export class RedisLease implements StoredLease, ConfirmedLease {
  readonly kind = 'granted';
  readonly key: string;
  readonly ttl: number;
  share: Share | undefined;
  version = 0;
  secret: string | undefined = undefined;
  isHeld = true;

  constructor(
    { key, ttl, share }: { key: string; ttl: number; share?: Share | undefined },
    readonly token: string,
    readonly fence: number,
    readonly holders: number,
    public confirmation: Confirmation,
    private readonly leases: Leases,
  ) {
    this.key = key;
    this.ttl = ttl;
    this.share = share && holders > 1 ? { ...share, weight: share.weight * holders } : share;
    leases.held++;
    this.countInSafePeriod(1);
  }

  get grantedAt(): number {
    return this.confirmation.answeredAt;
  }

  get confirmedAt(): number {
    return this.confirmation.sentAt;
  }

  get safeFor(): number {
    return this.leases.graces.safeFor(this.confirmation);
  }

  renew(duration: number, permits: Permits | undefined, answer: LeaseCallback): void {
    if (permits) this.setPermits(permits);
    this.leases.renewals.submit(this, duration, (renewal) => {
      if (renewal.kind === 'done' && this.isHeld && renewal.sentAt >= this.confirmedAt) {
        this.countInSafePeriod(-1);
        this.confirmation = renewal;
        this.countInSafePeriod(1);
      }
      answer(renewal);
    });
  }

  shrink(permits: Permits, answer: LeaseCallback): void {
    this.setPermits(permits);
    this.leases.releases.shrink(this, answer);
  }

  /**
   * It counts in its safe period until the release is answered. If Redis has lost the lease, only taking
   * it back shows that the work was alone, and that is not possible once the app has checked in.
   */
  release(keepFor: number, secret: string | undefined, answer: LeaseCallback): void {
    const { releases, reserved } = this.leases;
    const wasHeld = this.stopHolding();
    // A ticket is not taken back, because another process may have used it since.
    const isReserved = keepFor > 0 && !secret;
    this.secret = secret;
    if (isReserved) reserved.add(this, keepFor);
    releases.submit(this, keepFor, (released) => {
      if (wasHeld) this.countInSafePeriod(-1);
      if (isReserved && released.kind === 'gone') reserved.remove(this.key, reservedValue(this));
      answer(released);
    });
  }

  abandon(): void {
    if (this.stopHolding()) this.countInSafePeriod(-1);
  }

  setPermits({ count, version }: Permits): void {
    if (!this.share || this.share.limit === Infinity || version <= this.version) return;
    this.share = { limit: this.share.limit, weight: count };
    this.version = version;
  }

  /** Gives whether it was held until now. */
  private stopHolding(): boolean {
    if (!this.isHeld) return false;
    this.isHeld = false;
    this.leases.held--;
    return true;
  }

  private countInSafePeriod(change: number): void {
    const { safePeriod } = this.confirmation;
    if (safePeriod) safePeriod.leases += change;
  }
}
