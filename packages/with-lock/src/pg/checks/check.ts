import { LockLostError } from '../../errors.js';
import type { Pass } from '../../lock/guard/guard.js';
import { quoteKeys } from '../../text.js';
import { guard, type Part } from '../guard.js';
import type { PgError } from '../pg-shapes.js';
import { checkSql, verdictOf, type Expectation } from './check-sql.js';
import type { Kind } from './kinds.js';
import type { Transaction } from './transaction.js';
import type { Wire } from './wire.js';

/** No key has this row, so a check of it fails. */
const NO_ROW = '0'.repeat(32);

/** One check of some calls' rows, in one transaction. */
export class Check {
  private readonly parts: Part[] = [];
  private readonly expected = new Set<Expectation>();

  /** @param kind That of the statement that it comes before. */
  constructor(
    private readonly passes: readonly Pass[],
    private readonly transaction: Transaction,
    private readonly kind: Kind,
  ) {
    for (const pass of passes) {
      for (const part of guard.partsOf(pass)) {
        const { stake } = part;
        this.parts.push(part);
        this.expected.add(isHandedOver(part) ? { row: NO_ROW, token: stake.token } : stake);
        transaction.need(stake);
      }
    }
  }

  statements(): string[] {
    return checkSql([...this.expected], this.transaction.database.table, this.kind === 'write');
  }

  /** Sends it in one transaction with what follows, up to the next Sync. Gives the number of statements. */
  sendAhead(wire: Wire): number {
    const { table, isDirect } = this.transaction.database;
    const [only] = this.expected;
    // Planning is most of what a check costs, so the commonest one is planned only now and then.
    if (isDirect && table && only && this.expected.size === 1 && this.kind === 'write') {
      wire.prepared.send(table, only);
      return 1;
    }
    const statements = this.statements();
    for (const text of statements) wire.sendUnnamed(text);
    return statements.length;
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
    this.transaction.database.inspectAgain();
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
