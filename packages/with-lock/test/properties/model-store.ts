import type { Share } from '../../src/lock/share.js';
import type { AcquireAnswer, AcquireRequest, Failure, LeaseId } from '../../src/lock/store.js';
import type { LockInfo, LockStore, ResumeRequest } from '../../src/lock/store.js';
import type { StoreListener, StoreSession } from '../../src/lock/store.js';
import { globMatcher } from '../../src/testing/glob.js';
import type { Network } from './scenarios.js';

/** One grant, and what became of it. */
export interface ModelLease {
  readonly key: string;
  readonly token: string;
  readonly session: StoreListener;
  readonly lastFence: number;
  readonly share: Share | undefined;
  secret?: string | undefined;
  expiresAt: number;
  resting: boolean;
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
        const send = () =>
          ask(() => (this.expire(id, duration) ? renewed : ({ kind: 'gone' } as const)), answer);
        // A request that has to be sent again may be overtaken.
        if (this.network.resendsRenewals) setTimeout(send, 1);
        else send();
      },
      release: (id, keepFor, answer) => {
        this.grants[Number(id.token)]!.releaseAsked = true;
        ask(() => ({ kind: this.release(id, keepFor) ? 'released' : 'gone' }) as const, answer);
      },
      withdraw: (key) =>
        toStore(() => {
          this.queueOf(key).delete(session);
          this.wakeFirst(key);
        }),
      inspect: async (key) => this.inspect(key),
      list: (pattern) => this.list(pattern),
      forceRelease: async (key) => this.delete(key, true),
      outage: () => undefined,
      close: async () => undefined,
      longestSilence: this.network.longestSilence,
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
    const taken = holders.reduce((sum, holder) => sum + (holder.share?.weight ?? 0), 0);
    const fits = (holder: ModelLease) =>
      share && holder.share?.limit === share.limit && taken + share.weight <= share.limit;
    if (!holders.every(fits) || first !== session) {
      if (request.queue) queue.add(session);
      return this.busy(holders);
    }
    queue.delete(session);
    if (!share) return this.grant(request, session, sentAt);
    this.wakeFirst(key);
    const joined = holders.find(({ token, resting }) => token === request.joins && !resting);
    if (joined) return { kind: 'granted', token: joined.token, fence: joined.lastFence, sentAt };
    const length = Math.min(request.leases, Math.floor((share.limit - taken) / share.weight));
    const [grant, ...more] = Array.from({ length }, () => this.grant(request, session, sentAt));
    return { ...grant!, moreTokens: more.map(({ token }) => token) };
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
    if (ticket?.secret !== request.secret) {
      const heldBy = ticket?.resting || ticket?.share ? undefined : ticket?.token;
      return { kind: 'refused', heldBy } as const;
    }
    const ticketEndsAt = ticket.expiresAt;
    ticket.expiresAt = 0;
    const grant = this.grant({ ...request, fences: 1, share: undefined }, session, sentAt);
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
    this.grants.push({ ...lease, resting: false, deleted: false, releaseAsked: false });
    return { kind: 'granted', token, fence, sentAt } as const;
  }

  private expire({ key, token }: LeaseId, after: number): ModelLease | undefined {
    const lease = this.current(key).find((one) => one.token === token && !one.resting);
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
