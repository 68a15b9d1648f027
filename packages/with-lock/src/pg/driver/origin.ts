import { context, type LockContext } from '../../lock/scope/context.js';
import { locksOver, type Locks } from '../../lock/guard/locks-over.js';

/** Where the app made a query. Its locks are noted at once, since it may have to wait for a connection. */
export class Origin {
  /** How a pool tells its client where a query was made. It is set only while the pool hands that query over. */
  static handedOver: Origin | undefined = undefined;
  readonly locks: Locks | undefined;
  private isUnderWay = true;

  constructor(readonly frame: LockContext) {
    this.locks = locksOver(frame);
    for (const work of this.locks?.running ?? []) work.statementMade();
  }

  /** Nothing outside all locks and scopes. */
  static here(): Origin | undefined {
    const frame = context.getStore();
    const origin = Origin.handedOver ?? (frame && new Origin(frame));
    Origin.handedOver = undefined;
    return origin;
  }

  /** The query has ended, or can no longer be overtaken. It may be called again. */
  arrived(): void {
    if (this.isUnderWay) for (const work of this.locks?.running ?? []) work.statementArrived();
    this.isUnderWay = false;
  }
}

/** Runs code beneath the locks of that frame and no others. Other async stores stay as they are. */
export function inFrame<T>(frame: LockContext | undefined, run: () => T): T {
  return context.getStore() === frame ? run() : context.run(frame, run);
}
