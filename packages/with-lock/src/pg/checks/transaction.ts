import type { Frame } from '../../lock/call/context.js';
import type { Pass } from '../../lock/guard/guard.js';
import type { Passes } from '../../lock/guard/passes-over.js';
import type { Database } from '../claims/database.js';
import type { Stake } from '../stake.js';

/** What the fence knows of one open transaction of the app. A statement by itself is one too. */
export class Transaction {
  /** The calls that have made a statement in it. */
  readonly calls = new Set<Pass>();
  /** The calls whose rows it has locked. */
  readonly checked = new Set<Pass>();
  /** The stakes that a check has been sent for, by their rows. */
  readonly stakes = new Map<string, Stake[]>();
  mayHaveWritten = false;
  /** A savepoint can be made read-only. A check in it locks nothing, and must not count afterwards. */
  private savepoint: 'none' | 'made' | 'made, and then a SET' = 'none';
  /** How far each scope's list is known to be checked. Without this, a scope's cost would be the square of its keys. */
  private checkedUpTo: Map<readonly Pass[], number> | undefined = undefined;
  private readonly onEnd: (() => void)[] = [];

  /**
   * @param frame Where it was begun. Some ORMs run a later statement in another async context.
   * @param all The open transactions of the process that have a stake.
   */
  constructor(
    readonly frame: Frame | undefined,
    readonly database: Database,
    private readonly all: Set<Transaction>,
  ) {}

  uncheckedOf({ held, kept }: Passes): Pass[] {
    const { checked } = this;
    const candidates = new Set(held);
    for (const list of kept) {
      let at = this.checkedUpTo?.get(list) ?? 0;
      while (checked.has(list[at] as Pass)) at++;
      (this.checkedUpTo ??= new Map()).set(list, at);
      for (const pass of list.slice(at)) candidates.add(pass);
    }
    return [...candidates].filter((pass) => !checked.has(pass));
  }

  need(stake: Stake): void {
    const onRow = this.stakes.get(stake.row) ?? [];
    if (onRow.includes(stake)) return;
    this.stakes.set(stake.row, [...onRow, stake]);
    this.all.add(this);
    stake.needs++;
  }

  /** Takes note of the tag with which the server has completed one of the app's statements. */
  completed(tag: string | undefined): void {
    switch (tag) {
      case 'SAVEPOINT':
        if (this.savepoint === 'none') this.savepoint = 'made';
        return;
      case 'SET':
        if (this.savepoint === 'made') this.savepoint = 'made, and then a SET';
        return;
      case 'RELEASE':
        if (this.savepoint === 'made, and then a SET') this.forgetChecks();
        return;
      // After these, the connection may be in a transaction still, but one without our row locks.
      case 'COMMIT':
      case 'ROLLBACK':
      case 'PREPARE TRANSACTION':
        this.forgetChecks();
    }
  }

  ended(): Promise<void> {
    return new Promise((resolve) => (this.all.has(this) ? this.onEnd.push(resolve) : resolve()));
  }

  end(): void {
    this.all.delete(this);
    for (const stakes of this.stakes.values()) for (const stake of stakes) stake.needs--;
    for (const tell of this.onEnd) tell();
  }

  private forgetChecks(): void {
    this.checked.clear();
    this.checkedUpTo = undefined;
  }
}
