import { Scope } from './scope.js';

/** For a library that keeps its current transaction in the async context, so that code needs no handle for it. */
export interface ImplicitTransactions {
  /** Transactions with the same one take each other's place in the context. */
  readonly database: object;
  /** Whether the code that runs now has a transaction on that database. */
  isActive(): boolean;
}

/**
 * The scope around the user's function in a transaction. It keeps no key itself. Code that outlives it,
 * or has stepped out of the transaction, is led past the transaction's keys to the scope around that.
 */
export class Body extends Scope {
  /**
   * Whether its library has put it in the async context. That may be done by the body's first lines,
   * or never. Until those have run, calls that find no transaction there get the scope `undecided`.
   */
  private isImplicit: boolean | undefined = undefined;
  private undecided: Scope | undefined = undefined;

  /** @param beyond The scope around the transaction. */
  constructor(
    whole: Scope,
    public beyond: Scope | undefined,
    readonly implicit: ImplicitTransactions | undefined,
  ) {
    super('no app', whole, whole);
  }

  /** The body has run up to its first `await`. */
  started(): void {
    this.isImplicit = this.implicit?.isActive() ?? false;
    this.undecided?.leave(this.isImplicit ? this.beyond : this);
    this.undecided = undefined;
  }

  end(): void {
    if (!this.isOpen) return;
    this.leave(this.beyond);
    this.undecided?.leave(this.beyond);
    this.beyond = undefined;
  }

  protected override ofCaller(): Scope | undefined {
    if (!this.implicit || this.isImplicit === false || this.implicit.isActive()) return this;
    if (this.isImplicit) return this.beyond?.innermostOpen();
    return (this.undecided ??= new Scope('no app', this, this));
  }
}

/** Not by `instanceof`, since an app may load both the ESM and the CommonJS build. */
export function isBody(scope: Scope): scope is Body {
  return 'beyond' in scope;
}

/** The scope around the outermost transaction that is left, or the given scope if none is. */
export function outside(
  scope: Scope | undefined,
  leaves: (body: Body) => boolean,
): Scope | undefined {
  const left = scope?.ancestry().filter(isBody).findLast(leaves);
  return left ? left.beyond?.orOuter() : scope;
}

/**
 * The scope of code that nobody awaits. Such code stays in an implicit transaction, which follows the
 * async context. It leaves any other, since it would need a handle to use that.
 */
export function scopeOfUnawaited(scope: Scope | undefined): Scope | undefined {
  return outside(scope, (body) => !body.implicit?.isActive());
}
