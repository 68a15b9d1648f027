import type { LockContext } from '../../lock/scope/context.js';
import type { HeldKey } from '../../lock/holder/held-key.js';

/** What the fence knows of one transaction of the app. A statement by itself is one too. */
export class Transaction {
  isOpen = true;
  mayHaveWritten = false;
  /** If the fence has made it read-only, this gives the error for a write. */
  refusal: ((cause?: Error) => Error) | undefined = undefined;
  /** The rows that it keeps other holders out of, each with the token that it has checked there, if any. */
  rows: Map<string, string | undefined> | undefined = undefined;
  /** How far each scope's list is known to be checked. Without this, a scope's cost would be the square of its keys. */
  checkedUpTo: Map<readonly HeldKey[], number> | undefined = undefined;
  private readonly onEnd: (() => void)[] = [];

  /** @param frame Where it was begun. Some ORMs run a later statement in another async context. */
  constructor(readonly frame: LockContext | undefined) {}

  /** Takes note of the tag with which the server has completed one of the app's statements. */
  completed(tag: string): void {
    // After these, the connection may be in a transaction still, but one that has given up its rows.
    if (tag !== 'COMMIT' && tag !== 'ROLLBACK' && tag !== 'PREPARE TRANSACTION') return;
    this.rows = this.checkedUpTo = undefined;
  }

  whenEnded(tell: () => void): void {
    this.onEnd.push(tell);
  }

  end(): void {
    this.isOpen = false;
    for (const tell of this.onEnd) tell();
  }
}
