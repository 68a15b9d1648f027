import { quote } from '../../text.js';
import { isFenced } from '../guard/held-key.js';
import type { Claim } from '../queue/claim.js';
import type { Runtime } from '../runtime.js';
import { CallbackAlarm } from '../support/alarms.js';
import type { Claims, Progress, Refusal } from './claims.js';
import type { Scope } from './scope.js';
import type { Snapshot } from './snapshot.js';

interface Waiter {
  readonly is: 'waiting' | 'trying' | 'overdue';
  readonly deadline: number;
  readonly scope: Scope | undefined;
}

/**
 * Refuses a waiting call whose transaction can no longer serve its work: its time is up, or it has a
 * snapshot that is older than the lock. Either can come about during the wait. So can the end of the
 * transaction's body, after which the call is an ordinary one.
 */
export class TransactionWatch {
  private readonly alarm = new CallbackAlarm(() => this.claims.notify());
  private readonly asked = new Set<Snapshot>();

  constructor(
    private readonly waiter: Waiter,
    private readonly claims: Claims,
    private readonly runtime: Runtime,
  ) {
    // The first look sets the alarm, and spares a call that is late already its wait.
    claims.notify();
  }

  /** Gives the call's progress, unless a transaction stands in its way. */
  judge(progress: Progress, now: number): Progress {
    const scopes = this.waiter.scope?.ancestry() ?? [];
    const cutOff = Math.min(...scopes.map((scope) => scope.cutOff));
    if (now >= cutOff) return this.outOfTime();
    this.runtime.alarms.set(this.alarm, cutOff);
    if (!isFenced(this.claims.terms)) return progress;
    return scopes.reduce((soFar, scope) => this.heedSnapshots(scope, soFar, now), progress);
  }

  end(): void {
    this.runtime.alarms.clear(this.alarm);
  }

  private outOfTime(): Refusal {
    const [key = ''] = [...this.claims.missing(), ...this.claims.keys];
    const cause = this.runtime.store.outage(key);
    if (cause) return { key, obstacle: { kind: 'failed', cause } };
    const why =
      `the time of its transaction was up before it had ${quote(key)}. ` +
      'Take the lock before the transaction begins, or give the transaction a longer timeout.';
    return { key, obstacle: { kind: 'busy', why } };
  }

  private heedSnapshots(scope: Scope, progress: Progress, now: number): Progress {
    for (const snapshot of scope.snapshots ?? []) {
      if (snapshot.takenAt === Infinity || snapshot.isKept === false) continue;
      const late = this.claims.all.find((claim) => this.isLate(claim, snapshot, scope));
      if (!late) continue;
      const isLastLook = this.waiter.is === 'overdue' && now >= this.waiter.deadline;
      if (snapshot.isKept || isLastLook) return { key: late.key, obstacle: { kind: 'late' } };
      if (!this.asked.has(snapshot)) void snapshot.askDatabase().then(() => this.claims.notify());
      this.asked.add(snapshot);
      if (progress === 'held') progress = 'undecided';
    }
    return progress;
  }

  /**
   * Whether another holder of the key may have written since the snapshot. None has if the transaction
   * keeps the key itself, or if a holder or scope around it does, and has let nobody in meanwhile.
   */
  private isLate({ key, gate }: Claim, { takenAt }: Snapshot, scope: Scope): boolean {
    if (scope.keeperOf(key, this.runtime)?.scope === scope) return false;
    return (gate.lastLeftAt ?? Infinity) > takenAt;
  }
}
