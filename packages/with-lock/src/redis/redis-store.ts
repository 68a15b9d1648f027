import type { AdminListener, LockStore } from '../lock/store/admin.js';
import type {
  AcquireAnswer,
  AcquireRequest,
  ResumeAnswer,
  ResumeRequest,
  StoreListener,
  StoreSession,
} from '../lock/store/store.js';
import { tokenIn } from './format/values.js';
import { AcquireLane } from './lanes/acquire-lane.js';
import { AwaitedKeys } from './lanes/awaited-keys.js';
import { RecheckLane } from './lanes/recheck-lane.js';
import type { Leases } from './lanes/redis-lease.js';
import { ReleaseLane } from './lanes/release-lane.js';
import { RenewLane } from './lanes/renew-lane.js';
import { ResumeLane } from './lanes/resume-lane.js';
import { WithdrawLane } from './lanes/withdraw-lane.js';
import { ReservedKeys } from './loss/reserved-keys.js';
import { TakeBackLane } from './loss/take-back-lane.js';
import { RedisAdmin } from './redis-admin.js';
import type { RedisStoreSettings, SupervisorListener } from './session/supervisor.js';
import { Supervisor } from './session/supervisor.js';

/** Opens no connection until an engine opens a session. */
export class RedisLockStore implements LockStore {
  readonly keepsProcessAlive = true;

  constructor(private readonly settings: RedisStoreSettings) {}

  open(listener: StoreListener & AdminListener): RedisSession {
    return new RedisSession(this.settings, listener);
  }
}

/** Puts each of the engine's requests in its lane. */
export class RedisSession implements StoreSession {
  readonly opened: Promise<void>;
  readonly namespace: string;
  readonly admin: RedisAdmin;
  private readonly supervisor: Supervisor;
  private readonly withdrawals: WithdrawLane;
  private readonly resumptions: ResumeLane;
  private readonly acquisitions: AcquireLane;
  private readonly rechecks: RecheckLane;
  private readonly awaited = new AwaitedKeys();
  private readonly leases: Leases;

  constructor(settings: RedisStoreSettings, engine: StoreListener & AdminListener) {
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
        this.leases.reserved.remove(key, token);
        engine.revoked(key, token);
      },
      reviewMinHolds: () => this.leases.reserved.review(),
      releaseAgain: (server) => this.leases.releases.repeatLatest(server),
      hasLeases: () => this.leases.held > 0,
      hasMinHolds: () => !this.leases.reserved.isEmpty,
    };
    const supervisor = (this.supervisor = new Supervisor(settings, listener));
    const { layout, dispatcher, graces, confirmations, beats, roll } = supervisor;
    const takeBacks = new TakeBackLane(supervisor, graces, confirmations, beats);
    this.opened = supervisor.opened;
    this.namespace = `${supervisor.database}/${layout.prefix}`;
    this.admin = new RedisAdmin(supervisor, listener);
    const renewals = new RenewLane(supervisor, takeBacks);
    const releases = new ReleaseLane(supervisor, takeBacks);
    const reserved = new ReservedKeys(supervisor, graces, takeBacks, (key, value) =>
      releases.clearNote(key, value),
    );
    this.leases = { held: 0, graces, renewals, releases, reserved };
    this.withdrawals = new WithdrawLane(supervisor);
    this.resumptions = new ResumeLane(supervisor, this.leases);
    this.acquisitions = new AcquireLane(supervisor, this.awaited, this.withdrawals, this.leases);
    this.rechecks = new RecheckLane(supervisor, this.acquisitions);
    dispatcher.serve([
      roll.lane,
      this.withdrawals,
      takeBacks,
      releases,
      renewals,
      this.resumptions,
      this.acquisitions,
      this.rechecks,
      this.admin.inspections,
      this.admin.forcedReleases,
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

  withdraw(key: string): void {
    if (this.awaited.remove(key)) this.withdrawals.leave(key);
  }

  outage(key: string): Error | undefined {
    const { layout, dispatcher, graces } = this.supervisor;
    const slot = layout.slot(layout.redisKey(key));
    return graces.failureIn(slot)?.cause ?? dispatcher.outage(slot);
  }

  close(): Promise<void> {
    return this.supervisor.close();
  }
}
