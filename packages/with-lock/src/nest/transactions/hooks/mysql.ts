import { inspect } from 'node:util';
import type { Snapshot } from '../../../lock/scope/snapshot.js';
import { scopeOfBegin } from '../../../lock/scope/transaction.js';

/** Sends a statement on a transaction's own connection, and gives the rows in any shape. */
export type Send = (sql: string) => unknown;

/** MySQL 8 has only the first name, and MariaDB before 11.1 only the second. */
const SHOW_LEVEL =
  "SHOW SESSION VARIABLES WHERE Variable_name IN ('transaction_isolation', 'tx_isolation')";
/** These levels read the latest commit each time, or lock what they read. Prisma omits the space. */
const LEVELS_WITHOUT_SNAPSHOT = /read.?(un)?committed|serializable/i;

const SETS_LEVEL = /^\s*set\s+transaction\s.*isolation\s+level/i;
const BEGINS = /^\s*(begin|start\s+transaction)\b/i;
const ENDS = /^\s*(commit|rollback)\b(?!\s+to\b)/i;
/**
 * All other statements count as reads. Even a write makes the snapshot on a recent MariaDB.
 * `SET` can read only through a subquery or a function.
 */
const READS_NOTHING = /^\s*(savepoint|release|rollback|set\s[^(]*$)/i;

/** An open transaction of MySQL or MariaDB, as the locks beneath its scope see it. */
export class MysqlSnapshot implements Snapshot {
  takenAt = Infinity;
  isKept: boolean | undefined;
  private answered: Promise<void> | undefined = undefined;
  private readonly ofScope: Set<Snapshot> | undefined;

  /** @param level Text that names its isolation level. Nothing if it uses the connection's default. */
  constructor(
    level: string | undefined,
    private readonly send: Send,
  ) {
    const scope = scopeOfBegin();
    this.isKept = level === undefined ? undefined : !LEVELS_WITHOUT_SNAPSHOT.test(level);
    this.ofScope = scope && (scope.snapshots ??= new Set()).add(this);
  }

  take(): void {
    if (this.takenAt === Infinity) this.takenAt = performance.now();
  }

  end(): void {
    this.ofScope?.delete(this);
  }

  askDatabase(): Promise<void> {
    return (this.answered ??= this.readLevel());
  }

  private async readLevel(): Promise<void> {
    try {
      const rows = inspect(await this.send(SHOW_LEVEL), { depth: 4 });
      this.isKept = !LEVELS_WITHOUT_SNAPSHOT.test(rows);
    } catch {
      this.isKept = true;
    }
  }
}

const snapshots = new WeakMap<object, MysqlSnapshot>();
/** `SET TRANSACTION` holds for the connection's next transaction alone, and shows in no variable. */
const nextLevels = new WeakMap<object, string>();

/**
 * Follows a connection's transactions. Call it before each statement is sent. Calling it twice for
 * one does no harm.
 *
 * @param connection Any object that stands for the connection from a transaction's begin to its
 * end.
 */
export function trackStatement(connection: object, sql: string, send: Send): void {
  const open = snapshots.get(connection);
  if (SETS_LEVEL.test(sql)) {
    nextLevels.set(connection, sql);
  } else if (BEGINS.test(sql)) {
    const snapshot = new MysqlSnapshot(nextLevels.get(connection), send);
    if (/consistent\s+snapshot/i.test(sql)) snapshot.take();
    open?.end();
    snapshots.set(connection, snapshot);
  } else if (ENDS.test(sql)) {
    open?.end();
    snapshots.delete(connection);
    nextLevels.delete(connection);
  } else if (!READS_NOTHING.test(sql)) {
    open?.take();
    nextLevels.delete(connection);
  }
}
