import type { Database } from '../claims/database.js';
import type { Frame } from '../../lock/call/context.js';
import type { Pass } from '../../lock/guard/guard.js';
import type { Stake } from '../stake.js';

/** What the fence knows of one open transaction of the app. A statement by itself is one too. */
export class Transaction {
  /** The stakes whose rows it has locked. */
  readonly checked = new Set<Stake>();
  /** Those that a check has been sent for, and their rows. */
  readonly stakes = new Set<Stake>();
  readonly rows = new Set<string>();
  /** The calls that have made a statement in it, and whether one of those could write. */
  readonly calls = new Map<Pass, 'read' | 'wrote'>();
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

  need(stake: Stake): void {
    if (this.stakes.has(stake)) return;
    this.stakes.add(stake);
    this.rows.add(stake.row);
    this.all.add(this);
    stake.needs++;
  }

  ended(): Promise<void> {
    return new Promise((resolve) => (this.all.has(this) ? this.onEnd.push(resolve) : resolve()));
  }

  end(): void {
    this.all.delete(this);
    for (const stake of this.stakes) stake.needs--;
    for (const tell of this.onEnd) tell();
  }
}
