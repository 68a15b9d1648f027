import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type {
  AcquireAnswer,
  AcquireRequest,
  Failure,
  LeaseId,
  LockInfo,
  ReleaseAnswer,
  RenewAnswer,
  StoreListener,
  StoreSession,
} from '../lock/store.js';
import { GONE, RECHECK_INTERVAL, RELEASED } from '../lock/store.js';
import { reserveFences } from './fences.js';
import { globMatcher } from './glob.js';
import type { MemoryKeys, MemoryLease } from './memory-keys.js';

/** Answers through promises alone, so that fake timers need not be advanced for an answer. */
export class MemorySession implements StoreSession {
  readonly opened = Promise.resolve();

  constructor(
    private readonly data: MemoryKeys,
    private readonly listener: StoreListener,
  ) {
    data.sessions.add(listener);
  }

  acquire(
    { key, duration, fences, queue }: AcquireRequest,
    answer: (answer: AcquireAnswer) => void,
  ): void {
    this.respond(answer, (): AcquireAnswer => {
      const { data, listener: holder } = this;
      const now = performance.now();
      const token = randomUUID();
      if (data.grant(key, { token, holder, expiresAt: now + duration, resting: false })) {
        return { kind: 'granted', token, fence: reserveFences(fences), sentAt: now };
      }
      if (queue) data.enqueue(key, holder);
      const lease = data.lease(key);
      const expiresIn = (lease?.expiresAt ?? Infinity) - now;
      const recheckIn = Math.min(expiresIn, RECHECK_INTERVAL);
      return { kind: 'busy', recheckIn, expiresIn, resting: lease?.resting ?? false };
    });
  }

  renew(id: LeaseId, duration: number, answer: (answer: RenewAnswer) => void): void {
    this.respond(answer, (): RenewAnswer => {
      const lease = this.own(id);
      if (!lease) return GONE;
      const sentAt = performance.now();
      lease.expiresAt = sentAt + duration;
      return { kind: 'renewed', sentAt };
    });
  }

  release(id: LeaseId, keepFor: number, answer: (answer: ReleaseAnswer) => void): void {
    this.respond(answer, () => {
      const lease = this.own(id);
      if (!lease) return GONE;
      this.data.end(id.key, lease, keepFor);
      return RELEASED;
    });
  }

  withdraw(key: string): void {
    void Promise.resolve().then(() => this.data.withdraw(key, this.listener));
  }

  async inspect(key: string): Promise<LockInfo | null> {
    this.assertAvailable();
    const lease = this.data.lease(key);
    if (!lease) return null;
    return {
      key,
      holder: `${hostname()}:${process.pid}`,
      expiresIn: Math.ceil(lease.expiresAt - performance.now()),
      waitingProcesses: this.data.waiting(key),
    };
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

  weaknesses(): string[] {
    return [];
  }

  probeKeys(): string[] {
    return [`health:${randomUUID()}`];
  }

  async close(): Promise<void> {
    this.data.sessions.delete(this.listener);
  }

  private own({ key, token }: LeaseId): MemoryLease | undefined {
    const lease = this.data.lease(key);
    return lease?.token === token && !lease.resting ? lease : undefined;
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
