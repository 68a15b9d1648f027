import { randomUUID } from 'node:crypto';
import { ignore } from '../common/ignore.js';
import type {
  AcquireAnswer,
  AcquireRequest,
  Busy,
  Failure,
  LeaseCallback,
  Permits,
  ResumeAnswer,
  ResumeRequest,
  Share,
  StoredLease,
  StoreListener,
  StoreSession,
} from '../lock/store/store.js';
import { DONE, GONE } from '../lock/store/store.js';
import { reserveFences } from './fences.js';
import { MemoryAdmin } from './memory-admin.js';
import type { MemoryKeys, MemoryLease } from './memory-keys.js';

const RECHECK_INTERVAL = 500;

/** Answers through promises alone, so that fake timers need not be advanced for an answer. */
export class MemorySession implements StoreSession {
  readonly opened = Promise.resolve();
  readonly admin: MemoryAdmin;

  constructor(
    private readonly data: MemoryKeys,
    private readonly listener: StoreListener,
  ) {
    this.admin = new MemoryAdmin(data);
    data.sessions.add(listener);
  }

  acquire(request: AcquireRequest, answer: (answer: AcquireAnswer) => void): void {
    const { key, share, joins } = request;
    this.respond(answer, (): AcquireAnswer => {
      const holders = Math.min(request.holders, this.data.roomFor(key, this.listener, share));
      if (holders < 1) {
        if (request.queue) this.data.enqueue(key, this.listener);
        return this.busy(key);
      }
      const weight = holders * (share?.weight ?? 1);
      const joined = joins && this.running(key, joins.lease.token);
      if (joined) {
        setPermits(joined, { ...joins.permits, count: joins.permits.count + weight });
        this.data.grant(key, joined);
        return { kind: 'joined', holders };
      }
      const lease = this.newLease(request.duration, share && { ...share, weight });
      this.data.grant(key, lease);
      return this.stored(key, lease, request.fences, holders);
    });
  }

  withdraw(key: string): void {
    void Promise.resolve().then(() => this.data.withdraw(key, this.listener));
  }

  resume(
    { key, secret, duration, isRevocable }: ResumeRequest,
    answer: (answer: ResumeAnswer) => void,
  ): void {
    this.respond(answer, (): ResumeAnswer => {
      const [held] = this.data.leases(key);
      if (held?.mayReturnTo === secret && !held.isReserved)
        return { kind: 'taken', isRevocable: true };
      if (held?.secret !== secret) {
        const heldBy = held?.isReserved || held?.share ? undefined : held?.token;
        return { kind: 'refused', heldBy };
      }
      const lease = this.newLease(duration, undefined);
      if (isRevocable) lease.mayReturnTo = secret;
      this.data.replace(key, lease);
      return {
        kind: 'resumed',
        lease: this.stored(key, lease, 1, 1),
        ticketEndsAt: held.expiresAt,
      };
    });
  }

  outage(): Error | undefined {
    return this.data.outage();
  }

  async close(): Promise<void> {
    this.data.sessions.delete(this.listener);
  }

  private stored(key: string, lease: MemoryLease, fences: number, holders: number): StoredLease {
    const change = (answer: LeaseCallback, apply: () => void): void =>
      this.respond(answer, () => (this.running(key, lease.token) ? (apply(), DONE) : GONE));
    const stored = {
      kind: 'granted' as const,
      token: lease.token,
      fence: reserveFences(fences),
      holders,
      grantedAt: performance.now(),
      confirmedAt: performance.now(),
      safeFor: Infinity,
      renew: (duration: number, permits: Permits | undefined, answer: LeaseCallback) =>
        change(answer, () => {
          if (permits) setPermits(lease, permits);
          stored.confirmedAt = performance.now();
          lease.expiresAt = stored.confirmedAt + duration;
        }),
      shrink: (permits: Permits, answer: LeaseCallback) =>
        change(answer, () => {
          setPermits(lease, permits);
          this.data.wakeFirst(key);
        }),
      release: (keepFor: number, secret: string | undefined, answer: LeaseCallback) =>
        change(answer, () => this.data.end(key, lease, keepFor, secret)),
      abandon: ignore,
    };
    return stored;
  }

  private running(key: string, token: string): MemoryLease | undefined {
    return this.data.leases(key).find((lease) => lease.token === token && !lease.isReserved);
  }

  private newLease(duration: number, share: Share | undefined): MemoryLease {
    const expiresAt = performance.now() + duration;
    const token = randomUUID();
    return { token, holder: this.listener, share, version: 0, expiresAt, isReserved: false };
  }

  private busy(key: string): Busy {
    const [first] = this.data.leases(key).sort((one, other) => one.expiresAt - other.expiresAt);
    const expiresIn = (first?.expiresAt ?? Infinity) - performance.now();
    const recheckIn = Math.min(expiresIn, RECHECK_INTERVAL);
    return { kind: 'busy', recheckIn, expiresIn, isReserved: first?.isReserved ?? false };
  }

  private respond<Answer>(
    answer: (answer: Answer | Failure) => void,
    decide: () => Answer | Failure,
  ): void {
    void Promise.resolve().then(() => {
      const cause = this.outage();
      answer(cause ? { kind: 'failed', cause, final: true } : decide());
    });
  }
}

function setPermits(lease: MemoryLease, { count, version }: Permits): void {
  if (!lease.share || version <= lease.version) return;
  lease.share = { ...lease.share, weight: count };
  lease.version = version;
}
