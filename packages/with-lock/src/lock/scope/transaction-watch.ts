import { quote } from '../../common/text.js';
import { isFenced } from '../holder/held-key.js';
import type { KeyCall, KeyLock, Progress, Refusal } from '../key/key-lock.js';
import { CallbackAlarm } from '../support/alarms.js';
import type { CallSite, Runtime } from '../support/runtime.js';
import type { Scope } from './scope.js';
import type { Snapshot } from './snapshot.js';

/** A call that does not have all of its keys yet. */
export interface WaitingCall extends KeyCall {
  readonly site: CallSite;
  readonly runtime: Runtime;
  readonly since: number;
  readonly keyLocks: readonly KeyLock[];
  missingKeys(): string[];
}

/**
 * Refuses a waiting call whose transaction can no longer serve its work: its time is up, or it has a
 * snapshot that is older than the lock. Either can come about during the wait. So can the end of the
 * transaction's body, after which the call is an ordinary one.
 */
export class TransactionWatch {
  private readonly alarm = new CallbackAlarm(() => this.call.notify());
  private readonly asked = new Set<Snapshot>();

  constructor(
    private readonly call: WaitingCall,
    private readonly scope: Scope,
  ) {}

  /** @param isLastLook The call can't wait any longer for the database to say what kind of snapshot it keeps. */
  check(progress: Progress, isLastLook: boolean, now: number): Progress {
    const scopes = this.scope.ancestry();
    const deadline = Math.min(...scopes.map((scope) => scope.deadline));
    if (now >= deadline) return this.outOfTime();
    this.call.runtime.alarms.set(this.alarm, deadline);
    if (!isFenced(this.call)) return progress;
    return scopes.reduce((soFar, scope) => this.checkSnapshots(scope, soFar, isLastLook), progress);
  }

  end(): void {
    this.call.runtime.alarms.clear(this.alarm);
  }

  private outOfTime(): Refusal {
    const [key = ''] = [...this.call.missingKeys(), ...this.call.keys];
    const cause = this.call.runtime.store.outage(key);
    if (cause) return { key, obstacle: { kind: 'failed', cause } };
    const why =
      `the time of its transaction was up before it had ${quote(key)}. ` +
      'Take the lock before the transaction begins, or give the transaction a longer timeout.';
    return { key, obstacle: { kind: 'busy', why } };
  }

  private checkSnapshots(scope: Scope, progress: Progress, isLastLook: boolean): Progress {
    for (const snapshot of scope.snapshots ?? []) {
      if (snapshot.takenAt === Infinity || snapshot.isKept === false) continue;
      const late = this.call.keyLocks.find((one) => this.mayHaveChanged(one, snapshot, scope));
      if (!late) continue;
      if (snapshot.isKept || isLastLook)
        return { key: late.key, obstacle: { kind: 'old snapshot' } };
      if (!this.asked.has(snapshot)) void snapshot.askDatabase().then(() => this.call.notify());
      this.asked.add(snapshot);
      if (progress === 'held') progress = 'undecided';
    }
    return progress;
  }

  /**
   * Whether another holder of the key may have written since the snapshot. None has if the transaction
   * keeps the key itself, or if a holder or scope around it does, and has let nobody in meanwhile.
   */
  private mayHaveChanged({ key, queue }: KeyLock, { takenAt }: Snapshot, scope: Scope): boolean {
    if (scope.keeperOf(key, this.call.runtime) === scope) return false;
    return (queue.lastLeftAt ?? Infinity) > takenAt;
  }
}
