import { ignore } from '../../common/ignore.js';
import { commonSpelling } from '../../keys/spellings.js';
import { firstRunning, type Holder } from '../holder/holder.js';
import type { InnerQueue } from '../key/inner-queue.js';
import type { KeyLock, Progress, Queue } from '../key/key-lock.js';
import { isEnoughFor } from '../store/share.js';
import { CallbackAlarm, type Alarm } from '../support/alarms.js';
import type { CallSite } from '../support/runtime.js';
import { scopeOfUnawaited } from './body.js';
import { scopeIn, type LockContext } from './context.js';
import type { Scope } from './scope.js';
import { TransactionWatch, type WaitingCall } from './transaction-watch.js';

/** A call that has waited this long behind its own caller is logged. */
const OWN_CALLER_PATIENCE = 1000;

const refuse = (waiter: KeyLock): void => waiter.block({ kind: 'asks too much' });
const ASKS_TOO_MUCH: Queue = { join: refuse, poll: refuse, leave: ignore };

/** What it means for a waiting call that it was made beneath a holder or in a scope. Other calls have none. */
export class Nesting {
  readonly enclosing: Holder | undefined;
  /** The scope that it is part of. */
  readonly scope: Scope | undefined;
  /** The earliest end of a `maxHold` among the holders whose keys it enters. */
  enteredUntil: number | undefined = undefined;
  /** The scope in which it was made. It differs from `scope` if the call is no part of that one. */
  private readonly madeIn: Scope | undefined;
  private transactions: TransactionWatch | undefined = undefined;
  private warning: Alarm | undefined = undefined;

  constructor(
    private readonly call: WaitingCall,
    made: LockContext,
  ) {
    const scope = scopeIn(made);
    this.enclosing = made.holder;
    this.madeIn = made.scope;
    this.scope = scope && this.outlivesCallerIn(scope) ? scopeOfUnawaited(scope) : scope;
  }

  /** Whether a holder or a scope may be waiting for the call to end. */
  get mayBeAwaited(): boolean {
    return firstRunning(this.enclosing) !== undefined || this.madeIn?.orOuter() !== undefined;
  }

  /** Where the call waits if an enclosing holder or scope has the key and lets it in. The innermost counts. */
  queueFor(key: string): Queue | undefined {
    const { share, runtime } = this.call;
    const holder = this.ownCaller(key);
    const keeper = this.scope?.keeperOf(key, runtime);
    const kept = keeper?.keptKey(key, runtime);
    this.scope?.expect(key, this.call, runtime);
    if (!isEnoughFor(holder?.share, share) || !isEnoughFor(kept?.keyLock.call.share, share))
      return ASKS_TOO_MUCH;
    const isInnermost = !keeper || holder?.scope?.isWithin(keeper);
    const inner = isInnermost ? holder?.innerQueue(key) : undefined;
    if (holder?.site.reentrant && holder.heldUntil !== undefined)
      this.enteredUntil = Math.min(this.enteredUntil ?? Infinity, holder.heldUntil);
    if (!inner && this.ownObstacle(key)) this.warning ??= this.warnSoon(key);
    return inner ?? kept?.queue;
  }

  scopeQueueFor(key: string): InnerQueue | undefined {
    const { runtime } = this.call;
    return this.scope?.keeperOf(key, runtime)?.keptKey(key, runtime)?.queue;
  }

  /** Gives the call's progress, unless a transaction around it stands in its way. */
  check(progress: Progress, isLastLook: boolean, now: number): Progress {
    if (!this.scope) return progress;
    this.transactions ??= new TransactionWatch(this.call, this.scope);
    return this.transactions.check(progress, isLastLook, now);
  }

  /** Says why the call may never get the key, if its own caller or transaction has that. */
  ownObstacle(key: string): string | undefined {
    const { site, runtime } = this.call;
    const holder = this.enclosing?.holderOf(key, runtime);
    if (holder?.running && !holder.site.reentrant) return behindOwnCaller(site, holder.site);
    const keeper = this.madeIn?.keeperAround(key, runtime);
    return keeper && !this.scope?.isWithin(keeper) ? behindOwnTransaction(site) : undefined;
  }

  /** The call waits no longer. */
  end(): void {
    this.transactions?.end();
    if (this.warning) this.call.runtime.alarms.clear(this.warning);
  }

  /** Whether the call can start only after its own caller has ended. The caller then can't be awaiting it. */
  private outlivesCallerIn(scope: Scope): boolean {
    return this.call.keys.some((key) => {
      const holder = this.enclosing?.holderOf(commonSpelling(key), this.call.runtime);
      return holder?.running && holder.scope === scope && !holder.site.reentrant && !holder.share;
    });
  }

  /** The enclosing call that holds the key, unless it has it through a transaction that this call has left. */
  private ownCaller(key: string): Holder | undefined {
    const { runtime } = this.call;
    let holder = this.enclosing?.holderOf(key, runtime);
    while (holder?.running) {
      const keeper = holder.scope?.keeperOf(key, runtime);
      if (!keeper || this.scope?.isWithin(keeper)) return holder;
      holder = holder.enclosing?.holderOf(key, runtime);
    }
    return undefined;
  }

  private warnSoon(key: string): Alarm {
    const { alarms, reporter } = this.call.runtime;
    const warning = new CallbackAlarm(() => {
      const obstacle = this.ownObstacle(key);
      if (obstacle) reporter.write('behindOwnCaller', obstacle);
    });
    alarms.set(warning, this.call.since + OWN_CALLER_PATIENCE);
    return warning;
  }
}

function behindOwnCaller(waiter: CallSite, { caller }: CallSite): string {
  return (
    `${waiter.caller} is waiting behind its own caller, ${caller}. ` +
    `If ${caller} awaits that call, give it the option { reentrant: true }.`
  );
}

function behindOwnTransaction({ caller }: CallSite): string {
  return (
    `${caller} is waiting for the commit of a transaction that it was started in, but is no part of. ` +
    'If that transaction awaits it, it can never run: call it in the same transaction, or after the commit.'
  );
}
