import type { LockInfo, LockStore } from '../../src/lock/store/admin.js';
import type {
  AcquireRequest,
  Failure,
  Permits,
  ResumeRequest,
  Share,
  StoredLease,
  StoreListener,
} from '../../src/lock/store/store.js';
import { DONE, GONE } from '../../src/lock/store/store.js';
import { globMatcher } from '../../src/testing/glob.js';
import type { Network } from './scenarios.js';

/** One grant, and what became of it. */
export interface ModelLease {
  readonly key: string;
  readonly token: string;
  readonly session: StoreListener;
  readonly firstFence: number;
  readonly lastFence: number;
  share: Share | undefined;
  version: number;
  secret?: string | undefined;
  expiresAt: number;
  isReserved: boolean;
  /** The secret of the ticket that it was swapped for, if it may go back to that. */
  mayReturnTo?: string;
  /** Deleted from outside, which the lock does not promise to survive. */
  deleted: boolean;
  releaseAsked: boolean;
}

const FAILURE: Failure = { kind: 'failed', cause: new Error('The store is away') };

type ToStored = (lease: ModelLease, holders?: number) => StoredLease;

function setPermits(lease: ModelLease, permits: Permits | undefined): void {
  if (!permits || permits.version <= lease.version) return;
  lease.share = { ...lease.share!, weight: permits.count };
  lease.version = permits.version;
}

/** The store's contract at its simplest, behind a network whose delays the scenario chooses. */
export class ModelStore implements LockStore {
  readonly grants: ModelLease[] = [];
  readonly queues = new Map<string, Set<StoreListener>>();
  /** Until then each request fails. */
  awayUntil = 0;
  /** Until then no message travels, and nothing says so. */
  silentUntil = 0;
  /** How often a session has asked for a key while its last request for it was unanswered. */
  doubleRequests = 0;
  private messages = 0;

  constructor(private readonly network: Network) {}

  open(session: StoreListener): ReturnType<LockStore['open']> {
    const [toStore, fromStore] = [this.wire(), this.wire()];
    const ask = <Answer>(decide: () => Answer, answer: (answer: Answer | Failure) => void) =>
      toStore(() => {
        const decision = performance.now() < this.awayUntil ? FAILURE : decide();
        fromStore(() => answer(decision));
      });
    // A request that has to be sent again may be overtaken.
    const resent = (send: () => void) =>
      this.network.resendsRenewals ? setTimeout(send, 1) : send();
    const stored = (lease: ModelLease, confirmedAt: number, holders = 1): StoredLease => {
      const change = (apply: () => void) => () => (this.isRunning(lease) ? (apply(), DONE) : GONE);
      return {
        kind: 'granted',
        token: lease.token,
        fence: lease.firstFence,
        holders,
        get grantedAt() {
          return performance.now();
        },
        get confirmedAt() {
          return confirmedAt;
        },
        safeFor: this.network.safeFor,
        renew: (duration, permits, answer) => {
          const sentAt = performance.now();
          const renew = change(() => {
            lease.expiresAt = performance.now() + duration;
            setPermits(lease, permits);
          });
          resent(() =>
            ask(renew, (renewal) => {
              if (renewal === DONE) confirmedAt = Math.max(confirmedAt, sentAt);
              answer(renewal);
            }),
          );
        },
        shrink: (permits, answer) => {
          const shrink = change(() => (setPermits(lease, permits), this.wakeFirst(lease.key)));
          resent(() => ask(shrink, answer));
        },
        release: (keepFor, secret, answer) => {
          lease.releaseAsked = true;
          const release = change(() => {
            Object.assign(lease, {
              expiresAt: performance.now() + keepFor,
              isReserved: true,
              secret,
            });
            this.wakeFirst(lease.key);
          });
          ask(release, answer);
        },
        abandon: () => undefined,
      };
    };
    const asking = new Set<string>();
    const grantFromNow = (): ToStored => {
      const sentAt = performance.now();
      return (lease, holders) => stored(lease, sentAt, holders);
    };
    return {
      opened: Promise.resolve(),
      acquire: (request, answer) => {
        const toStored = grantFromNow();
        if (asking.has(request.key)) this.doubleRequests++;
        asking.add(request.key);
        ask(
          () => this.acquire(request, session, toStored),
          (given) => (asking.delete(request.key), answer(given)),
        );
      },
      resume: (request, answer) => {
        const toStored = grantFromNow();
        ask(() => this.resume(request, session, toStored), answer);
      },
      withdraw: (key) =>
        toStore(() => {
          if (this.queueOf(key).delete(session)) this.wakeFirst(key);
        }),
      outage: () => undefined,
      close: async () => undefined,
      admin: {
        inspect: async (key) => this.inspect(key),
        list: (pattern) => this.list(pattern),
        forceRelease: async (key) => this.delete(key, true),
        healthKeys: () => [],
        limitations: () => [],
      },
    };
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

  private acquire(request: AcquireRequest, session: StoreListener, toStored: ToStored) {
    const { key, share } = request;
    const [queue, holders] = [this.queueOf(key), this.current(key)];
    const [first = session] = queue;
    const { joins } = request;
    const joined =
      joins && holders.find((lease) => lease.token === joins.lease.token && !lease.isReserved);
    const weightOf = (lease: ModelLease) =>
      lease === joined ? joins!.permits.count : lease.share!.weight;
    const isAlike = (lease: ModelLease) =>
      share && lease.share && (lease.share.limit === Infinity) === (share.limit === Infinity);
    const permitsLeft = () =>
      Math.min(share!.limit, ...holders.map((lease) => lease.share!.limit)) -
      holders.reduce((sum, lease) => sum + weightOf(lease), 0);
    if (first !== session || !holders.every(isAlike) || (share && permitsLeft() < share.weight)) {
      if (request.queue) queue.add(session);
      return this.busy(holders);
    }
    queue.delete(session);
    if (!share) return toStored(this.grant(request, session));
    this.wakeFirst(key);
    const count = Math.min(request.holders, Math.floor(permitsLeft() / share.weight));
    const weight = count * share.weight;
    if (!joined)
      return toStored(this.grant({ ...request, share: { ...share, weight } }, session), count);
    setPermits(joined, { ...joins.permits, count: joins.permits.count + weight });
    return { kind: 'joined', holders: count } as const;
  }

  private isRunning(lease: ModelLease): boolean {
    return this.current(lease.key).includes(lease) && !lease.isReserved;
  }

  private busy(holders: ModelLease[]) {
    const [soonest] = holders
      .filter(({ isReserved }) => isReserved)
      .sort((a, b) => a.expiresAt - b.expiresAt);
    const expiresIn = ((soonest ?? holders[0])?.expiresAt ?? Infinity) - performance.now();
    const recheckIn = Math.min(soonest ? expiresIn : Infinity, this.network.recheckIn);
    return { kind: 'busy', recheckIn, expiresIn, isReserved: !!soonest } as const;
  }

  private resume(request: ResumeRequest, session: StoreListener, toStored: ToStored) {
    const [ticket] = this.current(request.key);
    if (ticket?.mayReturnTo === request.secret && !ticket.isReserved)
      return { kind: 'taken', isRevocable: true } as const;
    if (ticket?.secret !== request.secret) {
      const heldBy = ticket?.isReserved || ticket?.share ? undefined : ticket?.token;
      return { kind: 'refused', heldBy } as const;
    }
    const ticketEndsAt = ticket.expiresAt;
    ticket.expiresAt = 0;
    const lease = this.grant({ ...request, fences: 1, share: undefined }, session);
    if (request.isRevocable) lease.mayReturnTo = request.secret;
    return { kind: 'resumed', lease: toStored(lease), ticketEndsAt } as const;
  }

  private grant(
    { key, fences, duration, share }: Pick<AcquireRequest, 'key' | 'fences' | 'duration' | 'share'>,
    session: StoreListener,
  ): ModelLease {
    const token = String(this.grants.length);
    const firstFence = (this.grants.at(-1)?.lastFence ?? 0) + 1;
    const expiresAt = performance.now() + duration;
    const lease = {
      key,
      token,
      session,
      share,
      expiresAt,
      firstFence,
      lastFence: firstFence + fences - 1,
    };
    this.grants.push({
      ...lease,
      version: 0,
      isReserved: false,
      deleted: false,
      releaseAsked: false,
    });
    return this.grants.at(-1)!;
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
