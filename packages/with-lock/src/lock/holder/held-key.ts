import { setTimeout as sleep } from 'node:timers/promises';
import type { Held, HeldLease, KeyLock } from '../key/key-lock.js';
import { LEASE_GONE } from '../key/lease.js';
import type { LeaseAnswer, Share } from '../store/store.js';
import type { CallSite, Runtime } from '../support/runtime.js';

const PAUSE_AFTER_FAILURE = 100;

/** The call that has the key. */
export interface Owner {
  readonly wait: number;
  readonly runtime: Runtime;
  readonly since: number;
  readonly running: boolean;
  readonly workEndedAt: number;
}

/** One key of a plain lock, as the fence may see it. */
export class HeldKey {
  readonly key: string;
  readonly fence: number;
  /**
   * The same object for all calls that have one lease and one fence, as in a reentrant holder or a
   * scope. The fence takes them for one holder.
   */
  readonly holderIdentity: object;
  private readonly lease: HeldLease;

  /** @param scope The one that keeps the key once the work has ended. */
  constructor(
    private readonly keyLock: KeyLock,
    { lease, fence }: Held,
    readonly owner: Owner,
    private readonly scope?: { readonly isOpen: boolean },
  ) {
    this.key = keyLock.key;
    this.fence = fence;
    this.lease = lease;
    if (lease.holderIdentity?.fence !== fence) lease.holderIdentity = { fence };
    this.holderIdentity = lease.holderIdentity;
  }

  /** The key with its store's namespace. Keys with the same name are the same lock. */
  get name(): string {
    return (this.owner.runtime.store.namespace ?? '') + this.key;
  }

  /** The work has ended and no scope keeps the key, so the lease may now serve another holder. */
  get isOver(): boolean {
    return !this.owner.running && !this.scope?.isOpen;
  }

  get lossReason(): string | undefined {
    return this.keyLock.lossAt(performance.now());
  }

  /** No later holder can have begun before this time. */
  get confirmedAt(): number {
    return Math.min(this.lease.confirmedAt, this.isOver ? this.owner.workEndedAt : Infinity);
  }

  /** Asks the store whether the key is still held. It waits out an outage for as long as the lease lasts. */
  async isStillHeld(): Promise<boolean> {
    while (!this.isOver && this.lossReason === undefined) {
      const { kind } = await new Promise<LeaseAnswer>((answer) =>
        this.lease.verify(performance.now(), answer),
      );
      if (kind === 'done') return !this.isOver;
      if (kind === 'gone') this.lose(LEASE_GONE);
      else await sleep(PAUSE_AFTER_FAILURE);
    }
    return false;
  }

  /** Reports a loss to all calls that have the key through this lease. */
  lose(reason: string): void {
    if (!this.isOver) this.lease.lose(reason);
  }
}

/** Readers and calls with a limit run side by side, so they have no fence. */
export function isFenced({ site, share }: { site: CallSite; share: Share | undefined }): boolean {
  return site.fenced !== false && !share;
}
