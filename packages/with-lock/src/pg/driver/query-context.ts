import { fencedLocksIn, type FencedLocks } from '../../lock/fencing/fenced-locks.js';
import { context, type LockContext } from '../../lock/scope/context.js';

/**
 * The async context in which the app made a query. Its locks are read at once, since they may end
 * while the query waits for a connection.
 */
export class QueryContext {
  /** How a pool tells its client where a query was made. It is set only while the pool hands that query over. */
  static handedOver: QueryContext | undefined = undefined;
  readonly locks: FencedLocks | undefined;
  private isPending = true;

  constructor(readonly lockContext: LockContext) {
    this.locks = fencedLocksIn(lockContext);
    for (const work of this.locks?.running ?? []) work.queryStarted();
  }

  /** The context of the query that is being made now. Nothing if that is beneath no lock or scope. */
  static here(): QueryContext | undefined {
    const lockContext = context.getStore();
    const queryContext = QueryContext.handedOver ?? (lockContext && new QueryContext(lockContext));
    QueryContext.handedOver = undefined;
    return queryContext;
  }

  /**
   * Lets the query's holders release their keys. Call it once the query has ended, or its check has
   * passed. A second call does nothing.
   */
  done(): void {
    if (this.isPending) for (const work of this.locks?.running ?? []) work.queryDone();
    this.isPending = false;
  }
}

/** Runs code beneath the locks of that context and no others. Other async stores stay as they are. */
export function runInContext<T>(lockContext: LockContext | undefined, run: () => T): T {
  return context.getStore() === lockContext ? run() : context.run(lockContext, run);
}
