import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Share } from '../lock/share.js';
import type {
  AcquireAnswer,
  AcquireRequest,
  Busy,
  Failure,
  Grant,
  LeaseId,
  LockInfo,
  ReleaseAnswer,
  RenewAnswer,
  ResumeAnswer,
  ResumeRequest,
  StoreListener,
  StoreSession,
  Weakness,
} from '../lock/store.js';
import { GONE, lockInfo, RELEASED } from '../lock/store.js';
import { reserveFences } from './fences.js';
import { globMatcher } from './glob.js';
import type { MemoryKeys, MemoryLease } from './memory-keys.js';

const RECHECK_INTERVAL = 500;

/** Answers through promises alone, so that fake timers need not be advanced for an answer. */
export class MemorySession implements StoreSession {
  readonly opened = Promise.resolve();
  readonly longestSilence = (): number => Infinity;

  constructor(
    private readonly data: MemoryKeys,
    private readonly listener: StoreListener,
  ) {
    data.sessions.add(listener);
  }

  acquire(
    { key, duration, fences, queue, share, holders: wanted, joins }: AcquireRequest,
    answer: (answer: AcquireAnswer) => void,
  ): void {
    this.respond(answer, (): AcquireAnswer => {
      const holders = Math.min(wanted, this.data.roomFor(key, this.listener, share));
      if (holders < 1) {
        if (queue) this.data.enqueue(key, this.listener);
        return this.busy(key);
      }
      const joined = joins && this.own({ key, token: joins.token });
      const lease = joined ?? this.newLease(duration, share);
      lease.share &&= {
        ...lease.share,
        weight: (joined ? joins.places : 0) + holders * (share?.weight ?? 1),
      };
      if (joined) lease.version = joins.version;
      this.data.grant(key, lease);
      return { ...grantOf(lease, fences), holders };
    });
  }

  resume(
    { key, secret, duration, isRevocable }: ResumeRequest,
    answer: (answer: ResumeAnswer) => void,
  ): void {
    this.respond(answer, (): ResumeAnswer => {
      const [held] = this.data.leases(key);
      if (held?.mayReturnTo === secret && !held.resting)
        return { kind: 'taken', isRevocable: true };
      if (held?.secret !== secret) {
        return { kind: 'refused', heldBy: held?.resting || held?.share ? undefined : held?.token };
      }
      const lease = this.newLease(duration, undefined);
      if (isRevocable) lease.mayReturnTo = secret;
      this.data.replace(key, lease);
      return { ...grantOf(lease, 1), ticketEndsAt: held.expiresAt };
    });
  }

  renew(id: LeaseId, duration: number, answer: (answer: RenewAnswer) => void): void {
    this.respond(answer, (): RenewAnswer => {
      const lease = this.own(id);
      if (!lease) return GONE;
      const sentAt = performance.now();
      setPlaces(lease, id);
      lease.expiresAt = sentAt + duration;
      return { kind: 'renewed', sentAt };
    });
  }

  release(id: LeaseId, keepFor: number, answer: (answer: ReleaseAnswer) => void): void {
    this.respond(answer, () => {
      const lease = this.own(id);
      if (!lease) return GONE;
      this.data.end(id.key, lease, keepFor, id.secret);
      return RELEASED;
    });
  }

  shrink(id: LeaseId, answer: (answer: ReleaseAnswer) => void): void {
    this.respond(answer, () => {
      const lease = this.own(id);
      if (!lease) return GONE;
      setPlaces(lease, id);
      this.data.wakeFirst(id.key);
      return RELEASED;
    });
  }

  withdraw(key: string): void {
    void Promise.resolve().then(() => this.data.withdraw(key, this.listener));
  }

  async inspect(key: string): Promise<LockInfo | null> {
    this.assertAvailable();
    const leases = this.data.leases(key);
    const holders = leases.map(({ secret, expiresAt, share }) => ({
      holder: secret ? 'detached' : `${hostname()}:${process.pid}`,
      expiresIn: Math.ceil(expiresAt - performance.now()),
      weight: share?.weight ?? 1,
    }));
    const limit = Math.min(...leases.map(({ share }) => share?.limit ?? 1));
    return lockInfo(key, limit, holders, this.data.waiting(key));
  }

  async *list(pattern: string): AsyncIterable<LockInfo> {
    this.assertAvailable();
    const matches = globMatcher(pattern);
    for (const key of this.data.keys()) {
      const info = matches(key) && (await this.inspect(key));
      if (info) yield info;
    }
  }

  async forceRelease(key: string): Promise<boolean> {
    this.assertAvailable();
    return this.data.revoke(key);
  }

  outage(): Error | undefined {
    return this.data.available ? undefined : new Error('The MemoryLockStore was set unavailable');
  }

  weaknesses(): Weakness[] {
    return [];
  }

  probeKeys(): string[] {
    return [`health:${randomUUID()}`];
  }

  async close(): Promise<void> {
    this.data.sessions.delete(this.listener);
  }

  private own({ key, token }: Pick<LeaseId, 'key' | 'token'>): MemoryLease | undefined {
    return this.data.leases(key).find((lease) => lease.token === token && !lease.resting);
  }

  private newLease(duration: number, share: Share | undefined): MemoryLease {
    const expiresAt = performance.now() + duration;
    return {
      token: randomUUID(),
      holder: this.listener,
      share,
      version: 0,
      expiresAt,
      resting: false,
    };
  }

  private busy(key: string): Busy {
    const [first] = this.data.leases(key).sort((one, other) => one.expiresAt - other.expiresAt);
    const expiresIn = (first?.expiresAt ?? Infinity) - performance.now();
    const recheckIn = Math.min(expiresIn, RECHECK_INTERVAL);
    return { kind: 'busy', recheckIn, expiresIn, resting: first?.resting ?? false };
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

  private assertAvailable(): void {
    const outage = this.outage();
    if (outage) throw outage;
  }
}

function setPlaces(lease: MemoryLease, { share, version = 0 }: LeaseId): void {
  if (version > lease.version) Object.assign(lease, { share, version });
}

function grantOf({ token }: MemoryLease, fences: number): Grant {
  return { kind: 'granted', token, fence: reserveFences(fences), sentAt: performance.now() };
}
