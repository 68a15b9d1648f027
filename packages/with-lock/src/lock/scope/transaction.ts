import { types } from 'node:util';
import { ignore } from '../../common/ignore.js';
import { firstRunning, type Holder } from '../holder/holder.js';
import type { Outcome } from '../holder/outcomes.js';
import { Body, isBody, outside, scopeOfUnawaited, type ImplicitTransactions } from './body.js';
import { context, runInScope, scopeIn, type LockContext } from './context.js';
import { Scope } from './scope.js';

const LONGEST_NOTICE = 250;

/**
 * A database transaction, as a scope that keeps the keys of every app until it has ended.
 *
 * Only its own work enters those keys, since other work would not see its writes. That is its body
 * while the body runs, and the hooks that its library calls.
 *
 * It is also the context of the library's own code around the body: the begin, the commit and their hooks.
 */
export class Transaction implements LockContext {
  readonly kind = 'scope';
  readonly holder: Holder | undefined;
  /** The scope that keeps its keys. */
  readonly scope: Scope;
  /** How long its library lets the body run. */
  timeLimit = Infinity;
  private stage: 'beginning' | 'running' | 'ending' = 'beginning';
  private readonly outer: Scope | undefined;
  /** A new one each time, for a library that runs the body again after a conflict. */
  private body: Body | undefined = undefined;
  /** The holders that were running when it began. */
  private readonly around: Holder[] = [];

  constructor(private readonly implicit: ImplicitTransactions | undefined) {
    const made = context.getStore();
    // Work can be in two transactions at once only where both are implicit, on different databases.
    this.outer = outside(
      scopeIn(made),
      (body) => !implicit || !body.implicit || body.implicit.database === implicit.database,
    );
    this.scope = new Scope('every app', this.outer, made?.scope);
    this.holder = made?.holder;
    for (let one = firstRunning(this.holder); one; one = firstRunning(one.enclosing))
      this.around.push(one);
  }

  /** The one that this code begins. One library may call another for that, and it counts once. */
  static get beginning(): Transaction | undefined {
    const current = context.getStore();
    return current && isTransaction(current) && current.stage === 'beginning' ? current : undefined;
  }

  /** Calls the library's method. If that is synchronous, so is this. */
  run(transact: () => unknown): unknown {
    let result: unknown;
    try {
      result = context.run(this, transact);
    } catch (reason) {
      this.close({ status: 'rejected', reason })?.catch(ignore);
      throw reason;
    }
    if (this.stage === 'ending' && !types.isPromise(result)) {
      this.close({ status: 'fulfilled', value: result })?.catch(ignore);
      return result;
    }
    return Promise.resolve(result).then(
      (value) => this.close({ status: 'fulfilled', value })?.then(() => value) ?? value,
      async (reason: unknown) => {
        await this.close({ status: 'rejected', reason });
        throw reason;
      },
    );
  }

  /**
   * Calls the user's body. It fails if a lock is known to be lost, so that the library rolls back.
   *
   * @param isAwaited Whether the library awaits the result. A synchronous one would not start a lazy query.
   */
  runBody(work: () => unknown, isAwaited: boolean): unknown {
    const failed = (reason: unknown): never => {
      this.endBody();
      throw reason;
    };
    const returned = (value: unknown): unknown => {
      this.endBody();
      this.assertHeld();
      return value;
    };
    let result: unknown;
    const body = (this.body = new Body(this.scope, this.outer, this.implicit));
    if (this.timeLimit < Infinity) body.deadline = performance.now() + lessNotice(this.timeLimit);
    this.scope.pauseInnerScopes(false);
    this.stage = 'running';
    try {
      result = runInScope(body, () => {
        const given = work();
        body.started();
        return isAwaited && isThenable(given) ? Promise.resolve(given) : given;
      });
    } catch (reason) {
      return failed(reason);
    }
    return types.isPromise(result) ? result.then(returned, failed) : returned(result);
  }

  /**
   * What the body has left running must wait for the commit from here on, since it would not see the
   * body's writes. That also goes for further calls in a `locks.scope` that has a key already.
   */
  private endBody(): void {
    this.stage = 'ending';
    this.body?.end();
    this.scope.dismissWaiters();
    this.scope.pauseInnerScopes(true);
  }

  private assertHeld(): void {
    for (const holder of this.around) holder.assertNotLost();
    this.scope.assertHeld();
  }

  private close(outcome: Outcome): Promise<void> | undefined {
    // A library may give up on a body that still runs. No work must start in what is left of that.
    if (this.body?.isOpen) this.body.deadline = -Infinity;
    this.stage = 'ending';
    this.scope.pauseInnerScopes(false);
    return this.scope.close(outcome, true);
  }
}

/**
 * The scope that stands for a transaction whose `BEGIN` this code sends: its own, or the
 * `locks.scope` around one that is begun by hand. One that a holder or a body begins by hand has none.
 */
export function scopeOfBegin(): Scope | undefined {
  const current = context.getStore();
  const scope = current?.kind === 'scope' ? current.scope : undefined;
  return scope?.isOpen && !isBody(scope) ? scope : undefined;
}

/** For such code as the listeners of an event. */
export function runUnawaited<T>(work: () => T): T {
  const inner = scopeIn(context.getStore());
  const scope = scopeOfUnawaited(inner);
  return scope === inner ? work() : runInScope(scope, work);
}

/** A wait ends a little before the time limit, so that the caller gets its error while the transaction stands. */
function lessNotice(timeLimit: number): number {
  return timeLimit - Math.min(timeLimit / 10, LONGEST_NOTICE);
}

/** Not by `instanceof`, since an app may load both the ESM and the CommonJS build. */
function isTransaction(given: LockContext): given is Transaction {
  return 'stage' in given;
}

function isThenable(value: unknown): boolean {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}
