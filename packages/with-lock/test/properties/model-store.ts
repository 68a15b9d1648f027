import type { Share } from '../../src/lock/share.js';
import type { AcquireAnswer, AcquireRequest, Failure, LeaseId } from '../../src/lock/store.js';
import type { LockInfo, LockStore, ResumeRequest } from '../../src/lock/store.js';
import type { StoreListener, StoreSession } from '../../src/lock/store.js';
import { GONE, RELEASED } from '../../src/lock/store.js';
import { globMatcher } from '../../src/testing/glob.js';
import type { Network } from './scenarios.js';

/** One grant, and what became of it. */
export interface ModelLease {
  readonly key: string;
  readonly token: string;
  readonly session: StoreListener;
  readonly lastFence: number;
  share: Share | undefined;
  version: number;
  secret?: string | undefined;
  expiresAt: number;
  resting: boolean;
  /** The secret of the ticket that it was swapped for, if it may go back to that. */
  mayReturnTo?: string;
  /** Deleted from outside, which the lock does not promise to survive. */
  deleted: boolean;
  releaseAsked: boolean;
}

const FAILURE: Failure = { kind: 'failed', cause: new Error('The store is away') };

/** The store's contract at its simplest, behind a network whose delays the scenario chooses. */
export class ModelStore implements LockStore {
  readonly grants: ModelLease[] = [];
  readonly queues = new Map<string, Set<StoreListener>>();
  /** Until then each request fails. */
  awayUntil = 0;
  /** Until then no message travels, and nothing says so. */
  silentUntil = 0;
  private messages = 0;

  constructor(private readonly network: Network) {}

  open(session: StoreListener): StoreSession {
    const [toStore, fromStore] = [this.wire(), this.wire()];
    const ask = <Answer>(decide: () => Answer, answer: (answer: Answer | Failure) => void) =>
      toStore(() => {
        const decision = performance.now() < this.awayUntil ? FAILURE : decide();
        fromStore(() => answer(decision));
      });
    // A request that has to be sent again may be overtaken.
    const resent = (send: () => void) =>
      this.network.resendsRenewals ? setTimeout(send, 1) : send();
    const requests: Partial<StoreSession> = {
      acquire: (request, answer) => {
        const sentAt = performance.now();
        ask<AcquireAnswer>(() => this.acquire(request, session, sentAt), answer);
      },
      resume: (request, answer) => {
        const sentAt = performance.now();
        ask(() => this.resume(request, session, sentAt), answer);
      },
      renew: (id, duration, answer) => {
        const renewed = { kind: 'renewed', sentAt: performance.now() } as const;
        const places = { share: id.share, version: id.version };
        const renew = () => this.setPlaces(this.expire(id, duration), places);
        resent(() => ask(() => (renew() ? renewed : GONE), answer));
      },
      shrink: (id, answer) => {
        const places = { share: id.share, version: id.version };
        const shrink = () =>
          this.setPlaces(this.running(id), places) && (this.wakeFirst(id.key), true);
        resent(() => ask(() => (shrink() ? RELEASED : GONE), answer));
      },
      release: (id, keepFor, answer) => {
        this.grants[Number(id.token)]!.releaseAsked = true;
        ask(() => ({ kind: this.release(id, keepFor) ? 'released' : 'gone' }) as const, answer);
      },
      withdraw: (key) =>
        toStore(() => {
          if (this.queueOf(key).delete(session)) this.wakeFirst(key);
        }),
      inspect: async (key) => this.inspect(key),
      list: (pattern) => this.list(pattern),
      forceRelease: async (key) => this.delete(key, true),
      outage: () => undefined,
      close: async () => undefined,
      longestSilence: () => this.network.longestSilence,
    };
    return requests as StoreSession;
  }

  current(key: string): ModelLease[] {
    const now = performance.now();
    return this.grants.filter(
      (lease) => lease.key === key && !lease.deleted && now < lease.expiresAt,
    );
  }

  delete(key: string, tell: boolean): boolean {
    const leases = this.current(key);
    for (const lease of leases) {
      lease.deleted = true;
      if (tell) setTimeout(() => lease.session.revoked(key, lease.token), this.nextDelay());
    }
    if (tell) this.wakeFirst(key);
    return leases.length > 0;
  }

  private inspect(key: string): LockInfo | null {
    return this.current(key).length > 0 ? ({ key } as LockInfo) : null;
  }

  private async *list(pattern: string): AsyncIterable<LockInfo> {
    const keys = [...this.queues.keys()].filter(globMatcher(pattern));
    yield* keys.flatMap((key) => this.inspect(key) ?? []);
  }

  private acquire(request: AcquireRequest, session: StoreListener, sentAt: number): AcquireAnswer {
    const { key, share } = request;
    const [queue, holders] = [this.queueOf(key), this.current(key)];
    const [first = session] = queue;
    const { joins } = request;
    const joined = joins && this.running({ key, token: joins.token });
    const weightOf = (lease: ModelLease) =>
      lease === joined ? joins!.places : lease.share!.weight;
    const isAlike = (lease: ModelLease) =>
      share && lease.share && (lease.share.limit === Infinity) === (share.limit === Infinity);
    const placesLeft = () =>
      Math.min(share!.limit, ...holders.map((lease) => lease.share!.limit)) -
      holders.reduce((sum, lease) => sum + weightOf(lease), 0);
    if (first !== session || !holders.every(isAlike) || (share && placesLeft() < share.weight)) {
      if (request.queue) queue.add(session);
      return this.busy(holders);
    }
    queue.delete(session);
    if (!share) return this.grant(request, session, sentAt);
    this.wakeFirst(key);
    const count = Math.min(request.holders, Math.floor(placesLeft() / share.weight));
    const grown = { ...share, weight: (joined ? joins.places : 0) + count * share.weight };
    if (!joined)
      return { ...this.grant({ ...request, share: grown }, session, sentAt), holders: count };
    this.setPlaces(joined, { share: grown, version: joins.version });
    return {
      kind: 'granted',
      token: joined.token,
      fence: joined.lastFence,
      sentAt,
      holders: count,
    };
  }

  private setPlaces(lease: ModelLease | undefined, places: Pick<LeaseId, 'share' | 'version'>) {
    if (lease && places.version! > lease.version) Object.assign(lease, places);
    return lease;
  }

  private running({ key, token }: Pick<LeaseId, 'key' | 'token'>): ModelLease | undefined {
    return this.current(key).find((one) => one.token === token && !one.resting);
  }

  private busy(holders: ModelLease[]) {
    const [soonest] = holders
      .filter(({ resting }) => resting)
      .sort((a, b) => a.expiresAt - b.expiresAt);
    const expiresIn = ((soonest ?? holders[0])?.expiresAt ?? Infinity) - performance.now();
    const recheckIn = Math.min(soonest ? expiresIn : Infinity, this.network.recheckIn);
    return { kind: 'busy', recheckIn, expiresIn, resting: !!soonest } as const;
  }

  private resume(request: ResumeRequest, session: StoreListener, sentAt: number) {
    const [ticket] = this.current(request.key);
    if (ticket?.mayReturnTo === request.secret && !ticket.resting)
      return { kind: 'taken', isRevocable: true } as const;
    if (ticket?.secret !== request.secret) {
      const heldBy = ticket?.resting || ticket?.share ? undefined : ticket?.token;
      return { kind: 'refused', heldBy } as const;
    }
    const ticketEndsAt = ticket.expiresAt;
    ticket.expiresAt = 0;
    const grant = this.grant({ ...request, fences: 1, share: undefined }, session, sentAt);
    if (request.isRevocable) this.grants.at(-1)!.mayReturnTo = request.secret;
    return { ...grant, ticketEndsAt };
  }

  private grant(
    { key, fences, duration, share }: Pick<AcquireRequest, 'key' | 'fences' | 'duration' | 'share'>,
    session: StoreListener,
    sentAt: number,
  ) {
    const token = String(this.grants.length);
    const fence = (this.grants.at(-1)?.lastFence ?? 0) + 1;
    const expiresAt = performance.now() + duration;
    const lease = { key, token, session, share, expiresAt, lastFence: fence + fences - 1 };
    this.grants.push({ ...lease, version: 0, resting: false, deleted: false, releaseAsked: false });
    return { kind: 'granted', token, fence, sentAt } as const;
  }

  private expire(id: LeaseId, after: number): ModelLease | undefined {
    const lease = this.running(id);
    if (!lease) return undefined;
    lease.expiresAt = performance.now() + after;
    return lease;
  }

  private release(id: LeaseId, keepFor: number): boolean {
    const lease = this.expire(id, keepFor);
    if (!lease) return false;
    lease.resting = true;
    lease.secret = id.secret;
    this.wakeFirst(id.key);
    return true;
  }

  /** A wake-up has a connection of its own, so it can overtake a reply. */
  private wakeFirst(key: string): void {
    const [first] = this.queueOf(key);
    if (first) setTimeout(() => first.woken(key), this.nextDelay());
  }

  private queueOf(key: string): Set<StoreListener> {
    if (!this.queues.has(key)) this.queues.set(key, new Set());
    return this.queues.get(key)!;
  }

  /** One direction of a connection: late, but in order. */
  private wire(): (deliver: () => void) => void {
    let lastArrival = 0;
    // A fake timer that is set inside another one gains a millisecond, so timers alone could reorder.
    const underWay: (() => void)[] = [];
    return (deliver) => {
      lastArrival = Math.max(lastArrival, Date.now() + this.nextDelay());
      underWay.push(deliver);
      setTimeout(() => underWay.shift()!(), lastArrival - Date.now());
    };
  }

  private nextDelay(): number {
    const { delays } = this.network;
    return Math.max(delays[this.messages++ % delays.length]!, this.silentUntil - performance.now());
  }
}
