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
import { ReservedKeys } from './loss/reserved-keys.js';
import { TakeBackOperation } from './loss/take-back-operation.js';
import { AcquireOperation } from './operations/acquire-operation.js';
import { AwaitedKeys } from './operations/awaited-keys.js';
import { RecheckOperation } from './operations/recheck-operation.js';
import type { Leases } from './operations/redis-lease.js';
import { ReleaseOperation } from './operations/release-operation.js';
import { RenewOperation } from './operations/renew-operation.js';
import { ResumeOperation } from './operations/resume-operation.js';
import { WithdrawOperation } from './operations/withdraw-operation.js';
import { RedisAdmin } from './redis-admin.js';
import type { RedisStoreSettings, SupervisorListener } from './supervisor/supervisor.js';
import { Supervisor } from './supervisor/supervisor.js';

/** Opens no connection until an engine opens a session. */
export class RedisLockStore implements LockStore {
  readonly keepsProcessAlive = true;

  constructor(private readonly settings: RedisStoreSettings) {}

  open(listener: StoreListener & AdminListener): RedisSession {
    return new RedisSession(this.settings, listener);
  }
}

export class RedisSession implements StoreSession {
  readonly opened: Promise<void>;
  readonly namespace: string;
  readonly admin: RedisAdmin;
  private readonly supervisor: Supervisor;
  private readonly withdrawals: WithdrawOperation;
  private readonly resumptions: ResumeOperation;
  private readonly acquisitions: AcquireOperation;
  private readonly rechecks: RecheckOperation;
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
    const { layout, dispatcher, graces, confirmations, heartbeats } = supervisor;
    const takeBacks = new TakeBackOperation(supervisor, graces, confirmations, heartbeats);
    this.opened = supervisor.opened;
    this.namespace = `${supervisor.database}/${layout.prefix}`;
    this.admin = new RedisAdmin(supervisor, listener);
    const renewals = new RenewOperation(supervisor, takeBacks);
    const releases = new ReleaseOperation(supervisor, takeBacks);
    const reserved = new ReservedKeys(supervisor, graces, takeBacks, (key, value) =>
      releases.clearBackup(key, value),
    );
    this.leases = { held: 0, graces, renewals, releases, reserved };
    this.withdrawals = new WithdrawOperation(supervisor);
    this.resumptions = new ResumeOperation(supervisor, this.leases);
    this.acquisitions = new AcquireOperation(
      supervisor,
      this.awaited,
      this.withdrawals,
      this.leases,
    );
    this.rechecks = new RecheckOperation(supervisor, this.acquisitions);
    dispatcher.serve([
      supervisor.heartbeatOperation,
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
