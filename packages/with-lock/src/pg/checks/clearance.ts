import type { Pass } from '../../lock/guard/guard.js';
import { quote } from '../../text.js';
import { cannotAsk, guard } from '../guard.js';
import type { PgError } from '../pg-shapes.js';
import type { Stake } from '../stake.js';
import type { Transaction } from './transaction.js';

/** A timer can't be set for longer. */
const LONGEST_WAIT = 2 ** 31 - 1;
/** Even a call that does not wait gives a commit that is on its way this long. */
const SHORTEST_WAIT = 250;

/**
 * What a statement must wait for before it is sent, reads too. Nearly always that is nothing.
 * The promise rejects if a `wait` runs out, or PostgreSQL can't be asked.
 */
export function clearanceFor(
  passes: readonly Pass[],
  own: Transaction,
): Promise<unknown> | undefined {
  const waits: Promise<unknown>[] = [];
  for (const pass of passes) {
    for (const { stake } of guard.partsOf(pass)) {
      if (own.database.lacks(stake)) waits.push(claimLate(stake, pass, own));
      if (!stake.isShared || pass.state !== 'running') continue;
      for (const other of guard.transactions) {
        if (other !== own && precedes(other, stake, pass)) waits.push(awaitEnd(other, stake, pass));
      }
    }
  }
  return waits.length > 0 ? Promise.all(waits) : undefined;
}

/** For a database that the process did not know when the holder began. A stale one fails its check next. */
function claimLate(stake: Stake, pass: Pass, { database }: Transaction): Promise<unknown> {
  const since = performance.now();
  return new Promise((resolve, reject) => {
    const onBlocked = (): void => {
      if (performance.now() - since >= patienceOf(pass)) reject(notSent(guard.whyBlocked(stake)));
    };
    database
      .claim(stake, onBlocked)
      .then(resolve, (error: PgError) => reject(cannotAsk(database, error)));
  });
}

/** Calls in one scope share a stake, so no claim stands between one's transaction and the next call. */
function precedes(
  { stakes, calls, mayHaveWritten }: Transaction,
  stake: Stake,
  pass: Pass,
): boolean {
  if (!mayHaveWritten || !stakes.has(stake.row) || calls.has(pass)) return false;
  const hadStake = (call: Pass): boolean =>
    guard.partsOf(call).some((part) => part.stake === stake);
  return [...calls].some((call) => call.state !== 'running' && hadStake(call));
}

function awaitEnd(transaction: Transaction, { key }: Stake, pass: Pass): Promise<void> {
  const why =
    `an earlier call on ${quote(key)} in the same scope has written in a transaction that is still open, ` +
    'and this connection would not see that. Make the statement in that transaction, or end it first.';
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(notSent(why)), patienceOf(pass));
    void transaction.ended().then(() => resolve(clearTimeout(timer)));
  });
}

function patienceOf({ wait }: Pass): number {
  return Math.min(Math.max(wait, SHORTEST_WAIT), LONGEST_WAIT);
}

function notSent(why: string): Error {
  return new Error(`The statement was not sent: ${why}`);
}
