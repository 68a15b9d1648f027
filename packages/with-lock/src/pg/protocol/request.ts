import type { HeldKey } from '../../lock/holder/held-key.js';
import type { Ready } from '../database/findings.js';
import type { Reply, Sql } from '../wire/wire.js';
import type { Claimed, Stake, Where } from './stake.js';
import type { Transaction } from './transaction.js';

/** One key that a statement is beneath. */
export interface Entry {
  readonly key: HeldKey;
  readonly stake: Stake;
  /** Whether its row is to be claimed. Otherwise it is checked. */
  isClaim: boolean;
}

/** Even a call that does not wait gives a commit that is on its way this long. */
const SHORTEST_WAIT = 250;
/** A timer can't be set for longer. */
const LONGEST_WAIT = 2 ** 31 - 1;

export function patienceOf({ owner }: HeldKey): number {
  return Math.ceil(Math.min(Math.max(owner.wait, SHORTEST_WAIT), LONGEST_WAIT));
}

/** One call of the function that claims and checks rows. It must be sent at once, and be given its reply. */
export class Request {
  readonly sql: Sql;
  /** In the order of their rows, so that two requests can't deadlock. */
  readonly entries: readonly Entry[];

  /** @param transaction That of the app's query. */
  constructor(
    entries: readonly Entry[],
    { table, enterOne, enterAll }: Ready,
    private readonly where: Where,
    private readonly transaction: Transaction,
    hasSnapshot: boolean,
  ) {
    this.entries = entries.length > 1 ? entries.toSorted(byRow) : entries;
    const calls = this.entries.map((entry, at) => {
      const { holder, state, written, earlierHolder } = entry.stake;
      const claim = state === 'untried' ? 'first claim' : 'claim';
      const isBeside = written?.transaction.isOpen && written.transaction !== transaction;
      // The snapshot may be older than the last holder's writes.
      const isLate = hasSnapshot && !transaction.rows?.has(holder.row);
      // Which of its transaction's rows this is, or 0 if the request has that to itself.
      const place = where === 'inside' ? (transaction.rows?.size ?? 0) + at + 1 : 0;
      return [
        entry.isClaim ? claim : 'check',
        holder.row,
        holder.token,
        String(holder.fence),
        String(written?.stamp ?? 0),
        earlierHolder,
        isBeside ? written.id : undefined,
        String(isLate),
        String(place),
        String(patienceOf(entry.key)),
      ];
    });
    const [first = []] = calls;
    this.sql =
      calls.length === 1
        ? { text: enterOne, values: first, isCommon: true }
        : { text: enterAll, values: first.map((_, at) => arrayOf(calls, at)) };
    for (const { stake, isClaim } of entries) {
      if (!isClaim) continue;
      stake.claimSent(this.where);
      table.claimed(1);
    }
  }

  /** A result is null in a read-only transaction. Otherwise it has the fields of `Claimed`. */
  answered({ results, error }: Reply): void {
    const { transaction, entries } = this;
    entries.forEach((entry, at) => {
      const { key, stake } = entry;
      const result = error ? undefined : results[results.length - entries.length + at];
      if (entry.isClaim) {
        stake.claimAnswered(this.where, key, result ? this.claimedOf(result) : undefined);
        if (result === null)
          readUnclaimed(stake, 'in a read-only transaction that began before the lock');
      }
      const { row, token } = stake.holder;
      if (result && this.where === 'inside')
        (transaction.rows ??= new Map()).set(row, stake.counts ? token : undefined);
    });
  }

  private claimedOf(result: string): Claimed {
    const { transaction } = this;
    const [stamp, seconds = '', id] = result.split(' ');
    return { stamp: Number(stamp), remembers: Number(seconds) * 1000, transaction, id };
  }
}

function byRow({ stake: one }: Entry, { stake: other }: Entry): number {
  return one.holder.row < other.holder.row ? -1 : 1;
}

function arrayOf(calls: readonly (readonly (string | undefined)[])[], at: number): string {
  return `{${calls.map((values) => values[at] ?? 'NULL').join()}}`;
}

/** An earlier holder may commit after such a read, so nothing may be written on the strength of it. */
export function readUnclaimed(stake: Stake, where: string): void {
  if (stake.state === 'untried' || stake.state === 'unsure') stake.unclaimedRead ??= where;
}
