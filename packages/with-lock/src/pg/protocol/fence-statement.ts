import type { ReadyDatabase } from '../database/inspect.js';
import type { Reply, Sql } from '../wire/wire.js';
import type { AppTransaction } from './app-transaction.js';
import { waitLimitOf, type KeyRow } from './key-rows.js';
import type { ClaimResult, RunsIn } from './row-claim.js';

/**
 * A statement that claims or checks some rows, by the SQL function `ENTER`. Its claims count as
 * sent once it is constructed, so it must be sent at once, and `answered` must get the reply.
 */
export class FenceStatement {
  readonly sql: Sql;
  /** Sorted by id, so that two such statements can't deadlock. */
  readonly rows: readonly KeyRow[];

  /** @param transaction That of the app's query. */
  constructor(
    rows: readonly KeyRow[],
    { table, enterOne, enterAll }: ReadyDatabase,
    private readonly runsIn: RunsIn,
    private readonly transaction: AppTransaction,
    hasSnapshot: boolean,
  ) {
    this.rows = rows.length > 1 ? rows.toSorted(byRow) : rows;
    const argumentLists = this.rows.map((row, at) => {
      const { holder, state, lastWrite, earlierHolder } = row.claim;
      const claimStep = state === 'unsent' ? 'first claim' : 'claim';
      const isSideConnection =
        lastWrite?.transaction.isOpen && lastWrite.transaction !== transaction;
      const hasOlderSnapshot = hasSnapshot && !transaction.lockedRows?.has(holder.rowId);
      const rowNumber =
        runsIn === 'appTransaction' ? (transaction.lockedRows?.size ?? 0) + at + 1 : 0;
      // `PARAMETERS` says what each is.
      return [
        row.mustClaim ? claimStep : 'check',
        holder.rowId,
        holder.token,
        String(holder.fence),
        String(lastWrite?.stamp ?? 0),
        earlierHolder,
        isSideConnection ? lastWrite.transactionId : undefined,
        String(hasOlderSnapshot),
        String(rowNumber),
        String(waitLimitOf(row.key)),
      ];
    });
    const [first = []] = argumentLists;
    this.sql =
      argumentLists.length === 1
        ? { text: enterOne, values: first, isCommon: true }
        : { text: enterAll, values: first.map((_, at) => arrayOf(argumentLists, at)) };
    for (const { claim, mustClaim } of rows) {
      if (!mustClaim) continue;
      claim.sent(this.runsIn);
      table.countClaims(1);
    }
  }

  /** Each row's result has the fields of `ClaimResult`, or is null in a read-only transaction. */
  answered({ results, error }: Reply): void {
    const { transaction, rows } = this;
    rows.forEach((row, at) => {
      const { key, claim } = row;
      const result = error ? undefined : results[results.length - rows.length + at];
      if (row.mustClaim) {
        claim.answered(this.runsIn, key, result ? this.readResult(result) : undefined);
        if (result === null)
          claim.readWithoutClaim('in a read-only transaction that began before the lock');
      }
      const { rowId, token } = claim.holder;
      if (result && this.runsIn === 'appTransaction')
        (transaction.lockedRows ??= new Map()).set(rowId, claim.isTrusted ? token : undefined);
    });
  }

  private readResult(result: string): ClaimResult {
    const { transaction } = this;
    const [stamp, seconds = '', transactionId] = result.split(' ');
    return { stamp: Number(stamp), intactFor: Number(seconds) * 1000, transaction, transactionId };
  }
}

function byRow({ claim: one }: KeyRow, { claim: other }: KeyRow): number {
  return one.holder.rowId < other.holder.rowId ? -1 : 1;
}

function arrayOf(argumentLists: readonly (readonly (string | undefined)[])[], at: number): string {
  return `{${argumentLists.map((values) => values[at] ?? 'NULL').join()}}`;
}
