import type { HeldKey } from '../../lock/holder/held-key.js';
import type { LockContext } from '../../lock/scope/context.js';

/** What the fence knows of one transaction of the app. A statement by itself is one too. */
export class AppTransaction {
  isOpen = true;
  mayHaveWritten = false;
  /** Set if the fence has made it read-only. It gives the error to show when a write then fails. */
  refusal: ((cause?: Error) => Error) | undefined = undefined;
  /** The ids of the rows that it has locked, each with the token that was checked there, if any. */
  lockedRows: Map<string, string | undefined> | undefined = undefined;
  /**
   * For each scope's list of keys, how many from its start are checked. Without this, each query
   * would go through the whole list again.
   */
  checkedUpTo: Map<readonly HeldKey[], number> | undefined = undefined;
  private readonly onEnd: (() => void)[] = [];

  /** @param lockContext Where it was begun. Some ORMs run a later statement in another async context. */
  constructor(readonly lockContext: LockContext | undefined) {}

  /** Called with the command tag of each statement of the app that the server completes. */
  completed(tag: string): void {
    // These end its row locks, even if a transaction stays open, as after `ROLLBACK TO` or `AND CHAIN`.
    if (tag !== 'COMMIT' && tag !== 'ROLLBACK' && tag !== 'PREPARE TRANSACTION') return;
    this.lockedRows = this.checkedUpTo = undefined;
  }

  whenEnded(listener: () => void): void {
    this.onEnd.push(listener);
  }

  end(): void {
    this.isOpen = false;
    for (const listener of this.onEnd) listener();
  }
}
