import { quote } from '../../common/text.js';
import type { FencedLocks } from '../../lock/fencing/fenced-locks.js';
import type { HeldKey } from '../../lock/holder/held-key.js';
import type { AppTransaction } from './app-transaction.js';
import { holderOf, claimOf, type RowClaim } from './row-claim.js';

/** The row of one key that a query is beneath. */
export interface KeyRow {
  readonly key: HeldKey;
  readonly claim: RowClaim;
  /** Whether the row is to be claimed. Otherwise it is checked. */
  mustClaim: boolean;
}

/** Even a call with `wait: 0` waits this long, since the last holder's commit may be on its way. */
const SHORTEST_WAIT = 250;
/** A timer can't be set for longer. */
const LONGEST_WAIT = 2 ** 31 - 1;

/** How long a query waits for a transaction that has locked its key's row. */
export function waitLimitOf({ owner }: HeldKey): number {
  return Math.ceil(Math.min(Math.max(owner.wait, SHORTEST_WAIT), LONGEST_WAIT));
}

/** The rows that the transaction has not checked yet, each once, with the innermost call on its key. */
export function uncheckedRows(
  locks: FencedLocks,
  transaction: AppTransaction,
  tableId: string,
): KeyRow[] {
  const { lockedRows } = transaction;
  const rows: KeyRow[] = [];
  const isChecked = (key: HeldKey): boolean =>
    lockedRows?.get(holderOf(key).rowId) === holderOf(key).token;
  const add = (key: HeldKey): void => {
    if (!isChecked(key)) rows.push({ key, claim: claimOf(key, tableId), mustClaim: false });
  };
  for (const { keys } of locks.running) keys.forEach(add);
  for (const list of locks.kept) {
    const checkedUpTo = (transaction.checkedUpTo ??= new Map());
    let at = checkedUpTo.get(list) ?? 0;
    while (at < list.length && isChecked(list[at] as HeldKey)) at++;
    checkedUpTo.set(list, at);
    list.slice(at).forEach(add);
  }
  if (rows.length < 2) return rows;
  return [...new Map(rows.reverse().map((row) => [row.claim, row])).values()];
}

/**
 * A key whose holder has read from a standby. Such a read flags all keys of a holder, and all that
 * a scope keeps by then, so it is enough to look at the first of each list.
 */
export function readerOfStandby({ running, kept }: FencedLocks): HeldKey | undefined {
  for (const { keys } of running) if (hasReadFromStandby(keys)) return keys[0];
  return kept.find(hasReadFromStandby)?.[0];
}

function hasReadFromStandby([key]: readonly HeldKey[]): boolean {
  return key !== undefined && holderOf(key).hasReadFromStandby;
}

/**
 * Waits for the commit of an earlier call on the same key in the same scope, if that wrote on
 * another connection. The calls in a scope share one claim, so the row's lock does not make the
 * later call wait, and it would miss that write.
 *
 * @param own The query's transaction, unless that ends with the query.
 */
export function awaitEarlierCalls(
  { running }: FencedLocks,
  own: AppTransaction | undefined,
  tableId: string,
): Promise<void> | undefined {
  for (const work of running) {
    for (const key of work.keys) {
      const claim = claimOf(key, tableId);
      for (const [other, keys] of claim.calls ?? []) {
        if (!other.isOpen) claim.calls?.delete(other);
        else if (other !== own && other.mayHaveWritten && !keys.has(key) && hasEndedCall(keys))
          return endOf(other, key);
      }
      if (own) (claim.calls ??= new Map()).set(own, (claim.calls.get(own) ?? new Set()).add(key));
    }
  }
  return undefined;
}

function hasEndedCall(keys: ReadonlySet<HeldKey>): boolean {
  for (const { owner } of keys) if (!owner.running) return true;
  return false;
}

function endOf(transaction: AppTransaction, key: HeldKey): Promise<void> {
  const message =
    `The statement was not sent: an earlier call on ${quote(key.key)} in the same scope has written in a transaction ` +
    'that is still open, and this connection would not see that. Make the statement in that transaction, or end it first.';
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(message)), waitLimitOf(key));
    transaction.whenEnded(() => resolve(clearTimeout(timer)));
  });
}
