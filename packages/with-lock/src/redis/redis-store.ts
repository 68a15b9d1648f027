import { randomUUID } from 'node:crypto';
import type {
  AcquireAnswer,
  AcquireRequest,
  Confirmation,
  LeaseId,
  LockInfo,
  LockStore,
  ReleaseAnswer,
  RenewAnswer,
  ResumeAnswer,
  ResumeRequest,
  StoreListener,
  StoreSession,
  Weakness,
} from '../lock/store.js';
import { restingValue, tokenIn } from './format/values.js';
import { AcquireLane } from './lanes/acquire-lane.js';
import { AwaitedKeys } from './lanes/awaited-keys.js';
import { RecheckLane } from './lanes/recheck-lane.js';
import { ReleaseLane } from './lanes/release-lane.js';
import { RenewLane } from './lanes/renew-lane.js';
import { ResumeLane } from './lanes/resume-lane.js';
import { WithdrawLane } from './lanes/withdraw-lane.js';
import { RestingLeases } from './loss/resting-leases.js';
import { TakeBackLane } from './loss/take-back-lane.js';
import { Operator } from './operator.js';
import type { RedisStoreSettings, SupervisorListener } from './session/supervisor.js';
import { Supervisor } from './session/supervisor.js';

/** Opens no connection until an engine opens a session. */
export class RedisLockStore implements LockStore {
  readonly keepsProcessAlive = true;

  constructor(private readonly settings: RedisStoreSettings) {}

  open(listener: StoreListener): RedisSession {
    return new RedisSession(this.settings, listener);
  }
}

/** Puts each of the engine's requests in its lane. */
export class RedisSession implements StoreSession {
  readonly opened: Promise<void>;
  readonly namespace: string;
  readonly operator: Operator;
  private readonly supervisor: Supervisor;
  private readonly withdrawals: WithdrawLane;
  private readonly renewals: RenewLane;
  private readonly releases: ReleaseLane;
  private readonly resumptions: ResumeLane;
  private readonly acquisitions: AcquireLane;
  private readonly rechecks: RecheckLane;
  private readonly awaited = new AwaitedKeys();
  private readonly resting: RestingLeases;

  constructor(settings: RedisStoreSettings, engine: StoreListener) {
    const listener: SupervisorListener = {
      ...engine,
      woken: (key) => {
        this.awaited.distrust(key);
        engine.woken(key);
      },
      wakeAll: () => {
        this.awaited.distrustAll();
        engine.wakeAll();
      },
      revoked: (key, name) => {
        const token = tokenIn(name);
        this.resting.remove(key, token);
        engine.revoked(key, token);
      },
      reviewMinHolds: () => this.resting.review(),
      releaseAgain: (server) => this.releases.repeatLatest(server),
      hasMinHolds: () => !this.resting.isEmpty,
    };
    const supervisor = (this.supervisor = new Supervisor(settings, listener));
    const { layout, dispatcher, graces, confirmations, beats, roll } = supervisor;
    const takeBacks = new TakeBackLane(supervisor, graces, confirmations, beats);
    this.opened = supervisor.opened;
    this.namespace = `${supervisor.database}/${layout.prefix}`;
    this.operator = new Operator(supervisor, listener);
    this.withdrawals = new WithdrawLane(supervisor);
    this.renewals = new RenewLane(supervisor, takeBacks);
    this.releases = new ReleaseLane(supervisor, takeBacks);
    this.resumptions = new ResumeLane(supervisor, this.releases);
    this.resting = new RestingLeases(supervisor, graces, takeBacks, (key, value) =>
      this.releases.clearNote(key, value),
    );
    this.acquisitions = new AcquireLane(supervisor, this.awaited, this.withdrawals, this.releases);
    this.rechecks = new RecheckLane(supervisor, this.acquisitions);
    dispatcher.serve([
      roll.lane,
      this.withdrawals,
      takeBacks,
      this.releases,
      this.renewals,
      this.resumptions,
      this.acquisitions,
      this.rechecks,
      this.operator.inspections,
      this.operator.forcedReleases,
    ]);
  }

  acquire(request: AcquireRequest, answer: (answer: AcquireAnswer) => void): void {
    this.supervisor.activity.use();
    const place = this.awaited.placeRecheckedBy(request);
    if (place) this.rechecks.submit(request, place, answer);
    else this.acquisitions.submit(request, answer);
  }

  resume(request: ResumeRequest, answer: (answer: ResumeAnswer) => void): void {
    this.supervisor.activity.use();
    this.resumptions.submit(request, answer);
  }

  renew(lease: LeaseId, duration: number, answer: (answer: RenewAnswer) => void): void {
    this.renewals.submit(lease, duration, answer);
  }

  release(lease: LeaseId, keepFor: number, answer: (answer: ReleaseAnswer) => void): void {
    // A ticket is not taken back, because another process may have used it since.
    if (keepFor === 0 || lease.secret) return this.releases.submit(lease, keepFor, answer);
    this.resting.add(lease, keepFor);
    this.releases.submit(lease, keepFor, (released) => {
      if (released.kind === 'gone') this.resting.remove(lease.key, restingValue(lease));
      answer(released);
    });
  }

  shrink(lease: LeaseId, answer: (answer: ReleaseAnswer) => void): void {
    this.releases.shrink(lease, answer);
  }

  withdraw(key: string): void {
    if (this.awaited.remove(key)) this.withdrawals.leave(key);
  }

  inspect(key: string): Promise<LockInfo | null> {
    return this.operator.inspect(key);
  }

  list(pattern: string): AsyncIterable<LockInfo> {
    return this.operator.list(pattern);
  }

  forceRelease(key: string): Promise<boolean> {
    return this.operator.forceRelease(key);
  }

  longestSilence(confirmation: Confirmation): number {
    return this.supervisor.graces.longestSilence(confirmation);
  }

  outage(key: string): Error | undefined {
    const { layout, dispatcher, graces } = this.supervisor;
    const slot = layout.slot(layout.redisKey(key));
    return graces.failureIn(slot)?.cause ?? dispatcher.outage(slot);
  }

  weaknesses(): Weakness[] {
    return this.supervisor.weaknesses();
  }

  probeKeys(): string[] {
    const { topology, layout } = this.supervisor;
    const slots = new Map<unknown, number>();
    for (let slot = 0; slot < topology.slots; slot++) slots.set(topology.serverFor(slot), slot);
    return [...slots.values()].map((slot) => `health:${layout.tag(slot)}${randomUUID()}`);
  }

  close(): Promise<void> {
    return this.supervisor.close();
  }
}
