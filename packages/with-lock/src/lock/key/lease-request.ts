import { isSameShare } from '../store/share.js';
import type { AcquireAnswer, AcquireRequest, Share, StoredLease } from '../store/store.js';
import type { Runtime } from '../support/runtime.js';
import type { KeyCall, KeyLock } from './key-lock.js';
import { Lease, type LeaseOwner } from './lease.js';
import { SharedLease } from './shared-lease.js';

/**
 * Each fence moves the store's counter one microsecond on. A grant takes longer than four, so at
 * this size the counter never runs ahead of the store's clock.
 */
export const FEWEST_FENCES = 4;

export interface RequestOwner extends LeaseOwner {
  answered(request: LeaseRequest, answer: AcquireAnswer, now: number): void;
}

/** The one request for a key that this process has with the store. It also keeps news that overtakes its answer. */
export class LeaseRequest implements AcquireRequest {
  readonly is = 'asking';
  readonly key: string;
  readonly ttl: number;
  readonly minHold: number;
  readonly duration: number;
  readonly queue: boolean;
  readonly share: Share | undefined;
  holders = 1;
  joins: AcquireRequest['joins'] = undefined;
  /** The lease that `joins` names. */
  growing: SharedLease | undefined = undefined;
  /** The grant before this request came too late to be used. */
  followsLateGrant = false;
  wasWoken = false;
  revokedTokens: string[] | undefined = undefined;
  /** The waiters that want to hear of a refusal. */
  polled: KeyLock[] | undefined = undefined;

  /**
   * @param waiter The first one, whose options it asks with.
   * @param lastArrival The last waiter that came before this process took its place in the store's queue.
   */
  constructor(
    readonly waiter: KeyLock,
    readonly fences: number,
    readonly lastArrival: number,
    public owner: RequestOwner,
  ) {
    const { key, call } = waiter;
    this.key = key;
    this.ttl = call.ttl;
    this.minHold = call.minHold;
    this.duration = leaseDuration(call);
    this.queue = call.wait > 0;
    this.share = call.share;
  }

  send({ store }: Runtime): void {
    store.acquire(this, (answer) => {
      const now = answer.kind === 'granted' ? answer.grantedAt : performance.now();
      this.owner.answered(this, answer, now);
    });
  }

  poll(waiter: KeyLock): void {
    (this.polled ??= []).push(waiter);
  }

  /** The waiter that it asked for may have left, and the next may want another kind of lease. */
  fits({ call }: KeyLock): boolean {
    return (
      call.ttl === this.ttl &&
      isSameShare(call.share, this.share) &&
      leaseDuration(call) === this.duration
    );
  }

  /** Whether so much of the lease has passed that it might end before its first renewal. */
  isLate({ confirmedAt, safeFor }: StoredLease, now: number): boolean {
    return now - confirmedAt > Math.min(this.ttl, safeFor) / 2;
  }

  toLease(stored: StoredLease, runtime: Runtime, now: number): Lease {
    const { share, owner } = this;
    return share
      ? new SharedLease(stored, this, share, owner, runtime, now)
      : new Lease(stored, this, owner, runtime, now);
  }
}

/**
 * How long the store is asked to keep a new lease: long enough for `minHold` if this process dies. A
 * list may still have to wait for another key, so its `minHold` is stored only once its work starts.
 */
export function leaseDuration({ keys, ttl, minHold }: KeyCall): number {
  return Math.ceil(keys.length === 1 ? Math.max(ttl, minHold) : ttl);
}
