import { LockLostError } from '../../errors.js';
import type { Pass } from '../../lock/guard/guard.js';
import { quoteKeys } from '../../text.js';
import type { Part } from '../guard.js';
import { guard } from '../guard.js';
import type { PgError } from '../pg-shapes.js';
import { checkSql, verdictOf } from './check-sql.js';
import type { Kind } from './kinds.js';
import type { Transaction } from './transaction.js';

/** No key has this row, so a check of it fails. */
const NO_ROW = '0'.repeat(32);

/** One check of some calls' rows, in one transaction. */
export class Check {
  readonly sql: readonly string[];
  private readonly parts: readonly Part[];

  /** @param kind That of the statement that it comes before. */
  constructor(
    private readonly passes: readonly Pass[],
    private readonly transaction: Transaction,
    kind: Kind,
  ) {
    this.parts = passes.flatMap((pass) => guard.partsOf(pass));
    const expected = new Set(
      this.parts.map((part) =>
        isHandedOver(part) ? { row: NO_ROW, token: part.stake.token } : part.stake,
      ),
    );
    this.sql = checkSql([...expected], transaction.database.table, kind === 'write');
    for (const { stake } of this.parts) transaction.need(stake);
  }

  passed(): void {
    for (const pass of this.passes) this.transaction.checked.add(pass);
  }

  /** If the error is a refusal, this loses the lock, and gives the error for the statement. */
  failed(cause: PgError): LockLostError | undefined {
    const verdict = verdictOf(cause);
    if (!verdict) return undefined;
    const { token, reason } = verdict;
    const stale = this.parts.filter(({ stake }) => token === undefined || token === stake.token);
    // The call that has taken the token over is not the stale one.
    if (!stale.some(isHandedOver)) for (const { stake } of stale) stake.lose(reason);
    this.transaction.database.doubtReadOnly();
    const keys = [...new Set(stale.map(({ stake }) => stake.key))];
    return new LockLostError({
      keys,
      detail: `The lock on ${quoteKeys(keys)} is lost: ${reason}.`,
      cause,
    });
  }
}

function isHandedOver({ stake, handOvers }: Part): boolean {
  return stake.handOvers !== handOvers;
}
