import { types } from 'node:util';
import { ignore } from '../../ignore.js';
import { context, type Frame } from './context.js';
import { enclosingHolder, holderIn } from './current-holder.js';
import { firstRunning, type Holder } from './holder.js';
import { Scope } from './scope.js';

const LONGEST_NOTICE = 250;

/** What a library knows that keeps its current transaction in the async context. */
export interface Ambient {
  /** Transactions with the same one take each other's place there. */
  readonly database: object;
  /** Whether the code that runs now has a transaction on that database. */
  isActive(): boolean;
}

/**
 * A database transaction, as a scope that keeps the keys of every app until it has ended.
 *
 * Only its own work enters those keys, since other work would not see its writes. That is its body
 * while the body runs, and the hooks that its library calls.
 *
 * It is also the frame of the library's own code around the body: the begin, the commit and their hooks.
 */
export class Transaction implements Frame {
  readonly kind = 'scope';
  readonly enclosing: Holder | undefined;
  /** It keeps the keys. */
  readonly scope: Scope;
  /** How long its library lets the body run. */
  timeLimit = Infinity;
  private stage: 'beginning' | 'running' | 'ending' = 'beginning';
  private readonly outer: Scope | undefined;
  /** A new one each time, for a library that runs the body again after a conflict. */
  private body: Body | undefined = undefined;
  /** The holders that were running when it began. */
  private readonly around: Holder[] = [];

  constructor(private readonly ambient: Ambient | undefined) {
    const frame = context.getStore();
    const parent = frame?.scope as Scope | undefined;
    // Work can be in two transactions at once only where both are ambient, on different databases.
    this.outer = outside(
      Scope.innermost(frame),
      (body) => !ambient || !body.ambient || body.ambient.database === ambient.database,
    );
    this.scope = new Scope('every app', this.outer, parent);
    this.enclosing = holderIn(frame);
    for (let one = firstRunning(this.enclosing); one; one = firstRunning(one.enclosing))
      this.around.push(one);
  }

  /** The one that this code begins. One library may call another for that, and it counts once. */
  static get beginning(): Transaction | undefined {
    const frame = context.getStore() as Transaction | undefined;
    return frame?.stage === 'beginning' ? frame : undefined;
  }

  /** Calls the library's method. It gives what that gives, and a promise only in place of one. */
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
    const body = (this.body = new Body(this.scope, this.outer, this.ambient));
    if (this.timeLimit < Infinity) body.cutOff = performance.now() + lessNotice(this.timeLimit);
    this.stage = 'running';
    try {
      result = context.run(body.frame(), () => {
        const given = work();
        body.started();
        return isAwaited && isThenable(given) ? Promise.resolve(given) : given;
      });
    } catch (reason) {
      return failed(reason);
    }
    return types.isPromise(result) ? result.then(returned, failed) : returned(result);
  }

  /** What the body has left running must wait for the commit from here on. */
  private endBody(): void {
    this.stage = 'ending';
    this.body?.end();
    this.scope.dismissWaiters();
  }

  private assertHeld(): void {
    for (const holder of this.around) holder.assertNotLost();
    this.scope.assertHeld();
  }

  private close(outcome: PromiseSettledResult<unknown>): Promise<void> | undefined {
    // A library may give up on a body that still runs. No work must start in what is left of that.
    if (this.body?.isOpen) this.body.cutOff = -Infinity;
    this.stage = 'ending';
    return this.scope.close(outcome, true);
  }
}

/**
 * The scope of code that nobody awaits. Such code stays in an ambient transaction, which follows the
 * async context. It leaves any other, since it would need a handle to use that.
 */
export function scopeOfUnawaited(scope: Scope | undefined): Scope | undefined {
  return outside(scope, (body) => !body.ambient?.isActive());
}

/**
 * The scope that stands for a transaction whose `BEGIN` this code sends: its own, or the
 * `locks.scope` around one that is begun by hand. One that a holder or a body begins by hand has none.
 */
export function scopeOfBegin(): Scope | undefined {
  const frame = context.getStore();
  const scope = frame?.kind === 'scope' ? (frame.scope as Scope | undefined) : undefined;
  return scope?.isOpen && !isBody(scope) ? scope : undefined;
}

/** For such code as the listeners of an event. */
export function runUnawaited<T>(work: () => T): T {
  const inner = Scope.innermost(context.getStore());
  const scope = scopeOfUnawaited(inner);
  if (scope === inner) return work();
  return context.run({ kind: 'scope', enclosing: enclosingHolder(), scope }, work);
}

/** The scope around the outermost transaction that is left, or the given scope if none is. */
function outside(scope: Scope | undefined, leaves: (body: Body) => boolean): Scope | undefined {
  const left = scope?.ancestry().findLast((one) => isBody(one) && leaves(one)) as Body | undefined;
  return left ? left.beyond?.orOuter() : scope;
}

/** A wait ends a little before the time limit, so that the caller gets its error while the transaction stands. */
function lessNotice(timeLimit: number): number {
  return timeLimit - Math.min(timeLimit / 10, LONGEST_NOTICE);
}

function isThenable(value: unknown): boolean {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}

/** Not by `instanceof`, since an app may load both the ESM and the CommonJS build. */
function isBody(scope: Scope): scope is Body {
  return 'beyond' in scope;
}

/** Stands between a transaction's body and its keys. It keeps none itself. */
class Body extends Scope {
  /**
   * Whether its library has put it in the async context. That may be done by the body's first lines,
   * or never. Until those have run, calls that find no transaction there stand in `unsure`.
   */
  private isAmbient: boolean | undefined = undefined;
  private unsure: Scope | undefined = undefined;

  /** @param beyond The scope around the transaction. */
  constructor(
    whole: Scope,
    public beyond: Scope | undefined,
    readonly ambient: Ambient | undefined,
  ) {
    super('no app', whole, whole);
  }

  /** The body has run up to its first `await`. */
  started(): void {
    this.isAmbient = this.ambient?.isActive() ?? false;
    this.unsure?.leave(this.isAmbient ? this.beyond : this);
    this.unsure = undefined;
  }

  end(): void {
    if (!this.isOpen) return;
    this.leave(this.beyond);
    this.unsure?.leave(this.beyond);
    this.beyond = undefined;
  }

  protected override ofCaller(): Scope | undefined {
    if (!this.ambient || this.isAmbient === false || this.ambient.isActive()) return this;
    if (this.isAmbient) return Scope.innermost({ scope: this.beyond });
    return (this.unsure ??= new Scope('no app', this, this));
  }
}
