import type { FencedLocks } from '../../lock/fencing/fenced-locks.js';
import { BEGIN, COMMIT, type DatabaseStatus, type ReadyDatabase } from '../database/inspect.js';
import type { QueryTraits } from '../statements/traits.js';
import type { Reply, Sql } from '../wire/wire.js';
import type { AppTransaction } from './app-transaction.js';
import { FenceStatement } from './fence-statement.js';
import { awaitEarlierCalls, readerOfStandby, uncheckedRows, type KeyRow } from './key-rows.js';
import { READ_FROM_STANDBY, readUnclaimedReason, refuse } from './refusals.js';
import { holderOf } from './row-claim.js';

/** The fence's own statements, which go ahead of the app's query. */
export interface Steps {
  readonly sql: readonly Sql[];
  /** If set, `nextSteps` is asked again after their reply. Otherwise the query follows them. */
  readonly needsOwnRoundTrip?: boolean;
  /** Whether they must share a transaction with the app's query. */
  readonly needsAppTransaction?: boolean;
  readonly statement?: { readonly rows?: readonly KeyRow[]; answered(reply: Reply): void };
}

/** One query of the app beneath fenced locks, which waits to be sent. */
export interface PendingQuery {
  readonly locks: FencedLocks;
  readonly traits: QueryTraits;
  readonly transaction: AppTransaction;
  readonly isOutsideTransaction: boolean;
  readonly hasSnapshot: boolean;
  /** Its claims have been sent, in a round trip of their own. */
  hasClaimed: boolean;
}

const NOTHING: Steps = { sql: [] };

/**
 * Gives the steps to send at once, ahead of a query, or a promise to await before asking again. It
 * throws if the query is refused.
 *
 * A read needs a claim before it, so that no earlier holder can write after it. A write also needs
 * a check in the same transaction, and is not sent until its claim is trusted.
 */
export function nextSteps(pending: PendingQuery, database: DatabaseStatus): Steps | Promise<void> {
  const { locks, traits, transaction, isOutsideTransaction } = pending;
  if (locks.lost && traits.mayWrite) throw locks.lost.lostError();
  if (database.is !== 'ready') return withoutTable(pending, database);

  const { id } = database.table;
  const openTransaction = isOutsideTransaction && !traits.begins ? undefined : transaction;
  const earlierCall = traits.touchesData && awaitEarlierCalls(locks, openTransaction, id);
  if (earlierCall) return earlierCall;
  transaction.mayHaveWritten ||= traits.mayWrite;

  const unchecked = uncheckedRows(locks, transaction, id);
  const refusal = traits.mayWrite && refusalAfterOldRead(locks, unchecked);
  if (refusal) return readOnly(pending, refusal);

  // In a transaction even a read is checked, since its commit may depend on what was read.
  const needsCheck = traits.mayWrite || (traits.touchesData && openTransaction !== undefined);
  const rows = unchecked.filter(({ claim }) => claim.unclaimedRead === undefined);
  const claimsRunIn = isOutsideTransaction ? 'ownTransaction' : 'appTransaction';
  for (const row of pending.hasClaimed ? [] : rows) {
    const { key, claim } = row;
    const isDue = isOutsideTransaction
      ? claim.state !== 'committed'
      : !claim.isFreshFor(transaction);
    // A holder that is known to have lost its key must not take the row from anybody.
    row.mustClaim = isDue && !key.lossReason && (needsCheck || !key.isOver);
    const conflict = row.mustClaim && claim.awaitConflictingClaims(claimsRunIn);
    if (conflict) return conflict;
  }
  const toClaim = rows.filter(({ mustClaim }) => mustClaim);
  if (!needsCheck) return inOwnTransaction(pending, database, toClaim);
  if (toClaim.length > 0 && (traits.mayWrite || isOutsideTransaction)) {
    pending.hasClaimed = true;
    const stepsFor = isOutsideTransaction ? inOwnTransaction : inAppTransaction;
    return { ...stepsFor(pending, database, toClaim), needsOwnRoundTrip: true };
  }
  if (rows.some(isInDoubt)) return confirmAll(rows.filter(isInDoubt));
  if (!traits.mayWriteUnchecked) return inAppTransaction(pending, database, rows);

  // The text may write where no check can go, as after a `COMMIT` of its own. So it is checked just
  // before it starts, and also in its first transaction if that allows it.
  const before = isOutsideTransaction ? inOwnTransaction(pending, database, rows) : NOTHING;
  const within =
    traits.allowsCheck || !isOutsideTransaction
      ? inAppTransaction(pending, database, rows)
      : NOTHING;
  // In a read-only transaction a check does nothing, and the text's next transaction would write
  // unchecked. This statement fails in one.
  const requireWritable = isOutsideTransaction ? [] : ['SET TRANSACTION READ WRITE'];
  return { ...before, ...within, sql: [...before.sql, ...within.sql, ...requireWritable] };
}

/**
 * Whether the store must confirm the key before the check. A live holder with no claim needs no
 * confirmation: it is in a read-only transaction, where it can't write anyway.
 */
function isInDoubt({ key, claim, mustClaim }: KeyRow): boolean {
  return (
    !mustClaim &&
    !claim.isTrusted &&
    (claim.lastWrite !== undefined || key.lossReason !== undefined)
  );
}

async function confirmAll(rows: readonly KeyRow[]): Promise<void> {
  const areConfirmed = await Promise.all(rows.map(({ key, claim }) => claim.confirm(key)));
  const key = rows[areConfirmed.indexOf(false)]?.key;
  if (key) throw refuse(key, key.lossReason ?? 'its statement came after the lock had ended');
}

function inOwnTransaction(
  { transaction }: PendingQuery,
  database: ReadyDatabase,
  rows: KeyRow[],
): Steps {
  if (rows.length === 0) return NOTHING;
  const statement = new FenceStatement(rows, database, 'ownTransaction', transaction, false);
  return { sql: [BEGIN, statement.sql, COMMIT], statement };
}

function inAppTransaction(pending: PendingQuery, database: ReadyDatabase, rows: KeyRow[]): Steps {
  if (rows.length === 0) return NOTHING;
  const { transaction, hasSnapshot, traits } = pending;
  const statement = new FenceStatement(rows, database, 'appTransaction', transaction, hasSnapshot);
  return { sql: [...modesOf(traits), statement.sql], needsAppTransaction: true, statement };
}

/**
 * Sets the text's isolation level and access mode ahead of the check. After any query, PostgreSQL
 * lets a transaction repeat its modes, but not change them.
 */
function modesOf({ modes }: QueryTraits): Sql[] {
  return modes ? [`SET TRANSACTION ${modes}`] : [];
}

/** On a standby, or where the role may not use the table, a holder can still read. */
function withoutTable(
  pending: PendingQuery,
  database: Exclude<DatabaseStatus, ReadyDatabase>,
): Steps {
  const { locks, traits, transaction } = pending;
  const tableId = database.is === 'refused' ? database.tableId : '';
  const rows = traits.touchesData ? uncheckedRows(locks, transaction, tableId) : [];
  for (const { key, claim } of rows) {
    if (database.is === 'standby') holderOf(key).hasReadFromStandby = true;
    else claim.readWithoutClaim("as a role that could not use the fence's table");
  }
  if (!traits.mayWrite) return NOTHING;
  // A standby would refuse the write itself, but it may be promoted at any moment.
  const error =
    database.is === 'refused' ? database.error : new Error('A standby takes no writes.');
  return readOnly(pending, () => error);
}

function refusalAfterOldRead(
  locks: FencedLocks,
  rows: readonly KeyRow[],
): AppTransaction['refusal'] {
  const reader = readerOfStandby(locks);
  if (reader) return (cause) => refuse(reader, READ_FROM_STANDBY, cause);
  for (const { key, claim } of rows) {
    const where = claim.unclaimedRead;
    if (where) return (cause) => refuse(key, readUnclaimedReason(where), cause);
  }
  return undefined;
}

/**
 * Runs a query that must not write in a read-only transaction. It is not refused outright, since
 * only the server knows whether a function that it calls writes.
 */
function readOnly(pending: PendingQuery, refusal: (cause?: Error) => Error): Steps {
  const { traits, transaction } = pending;
  if (traits.mayWriteUnchecked) throw refusal();
  const setting = `'transaction_read_only'`;
  const answered = ({ results: [wasReadOnly] }: Reply): void => {
    if (wasReadOnly === 'off') transaction.refusal = refusal;
  };
  return {
    sql: [
      ...modesOf(traits),
      `SELECT current_setting(${setting}), set_config(${setting}, 'on', true)`,
    ],
    needsAppTransaction: true,
    statement: { answered },
  };
}
