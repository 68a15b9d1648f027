import type { HeldKey } from '../../lock/holder/held-key.js';
import type { Locks } from '../../lock/guard/locks-over.js';
import { quote } from '../../common/text.js';
import { patienceOf, type Entry } from './request.js';
import { holderOf, stakeOf } from './stake.js';
import type { Transaction } from './transaction.js';

// Which of its keys a statement must still claim or check, and what it must wait for first.

/** One entry for each row that the transaction has not checked yet. The innermost call stands for its key. */
export function uncheckedOf(locks: Locks, transaction: Transaction, tableId: string): Entry[] {
  const { rows } = transaction;
  const entries: Entry[] = [];
  const isChecked = (key: HeldKey): boolean => rows?.get(holderOf(key).row) === holderOf(key).token;
  const add = (key: HeldKey): void => {
    if (!isChecked(key)) entries.push({ key, stake: stakeOf(key, tableId), isClaim: false });
  };
  for (const { keys } of locks.running) keys.forEach(add);
  for (const list of locks.kept) {
    const checkedUpTo = (transaction.checkedUpTo ??= new Map());
    let at = checkedUpTo.get(list) ?? 0;
    while (at < list.length && isChecked(list[at] as HeldKey)) at++;
    checkedUpTo.set(list, at);
    list.slice(at).forEach(add);
  }
  if (entries.length < 2) return entries;
  return [...new Map(entries.reverse().map((entry) => [entry.stake, entry])).values()];
}

/** Such a read counts against all keys that a scope keeps by then, so the first of each list tells. */
export function readerOfStandby({ running, kept }: Locks): HeldKey | undefined {
  for (const { keys } of running) if (hasReadFromStandby(keys)) return keys[0];
  return kept.find(hasReadFromStandby)?.[0];
}

function hasReadFromStandby([key]: readonly HeldKey[]): boolean {
  return key !== undefined && holderOf(key).hasReadFromStandby;
}

/**
 * The calls in one scope are one holder, so no claim stands between one's transaction and the next
 * call. If the first has written on another connection, the next must wait for that commit here.
 *
 * @param own The statement's transaction, unless that ends with it.
 */
export function awaitEarlierCalls(
  { running }: Locks,
  own: Transaction | undefined,
  tableId: string,
): Promise<void> | undefined {
  for (const work of running) {
    for (const key of work.keys) {
      const stake = stakeOf(key, tableId);
      for (const [other, keys] of stake.calls ?? []) {
        if (!other.isOpen) stake.calls?.delete(other);
        else if (other !== own && other.mayHaveWritten && !keys.has(key) && hasEndedCall(keys))
          return endOf(other, key);
      }
      if (own) (stake.calls ??= new Map()).set(own, (stake.calls.get(own) ?? new Set()).add(key));
    }
  }
  return undefined;
}

function hasEndedCall(keys: ReadonlySet<HeldKey>): boolean {
  for (const { owner } of keys) if (!owner.running) return true;
  return false;
}

function endOf(transaction: Transaction, key: HeldKey): Promise<void> {
  const message =
    `The statement was not sent: an earlier call on ${quote(key.key)} in the same scope has written in a transaction ` +
    'that is still open, and this connection would not see that. Make the statement in that transaction, or end it first.';
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(message)), patienceOf(key));
    transaction.whenEnded(() => resolve(clearTimeout(timer)));
  });
}
