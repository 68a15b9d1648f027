import type { EntryKind } from '../database/tables.js';
import { Refusal } from '../http/errors.js';

export const MAX_BALANCE = Number.MAX_SAFE_INTEGER;

export interface Change {
  kind: EntryKind;
  /** Negative to take points away. */
  amount: number;
  /** The other user of a transfer. */
  counterparty?: string;
  /** The id of the entry that this one undoes. */
  reverses?: number;
}

/** A change that has been found allowed. */
export interface Posting extends Change {
  userId: string;
  balanceAfter: number;
}

export function decide(userId: string, balance: number, change: Change): Posting {
  const balanceAfter = balance + change.amount;
  if (balanceAfter < 0) {
    throw new Refusal('BALANCE_SHORT', `The balance of ${userId} is short by ${-balanceAfter}`);
  }
  if (balanceAfter > MAX_BALANCE) {
    throw new Refusal('BALANCE_OVERFLOW', `The balance of ${userId} would pass ${MAX_BALANCE}`);
  }
  return { ...change, userId, balanceAfter };
}
