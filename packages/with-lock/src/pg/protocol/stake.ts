import { hash, randomUUID } from 'node:crypto';
import type { HeldKey } from '../../lock/holder/held-key.js';
import { ROW_LIFETIME } from '../database/functions.js';
import type { Transaction } from './transaction.js';

/** The server's clock may run faster than ours, or be stepped. */
const SURELY_KEPT_FOR = ROW_LIFETIME / 2;

/** One holder of one key. Calls that enter the key through a reentrant holder or a scope are the same holder. */
export interface KeyHolder {
  readonly fence: number;
  /** The key's row. A hash fits any key, and keeps its text out of SQL. */
  readonly row: string;
  /** What a check looks for. Fences can't serve, since two holders may have the same after a flush. */
  readonly token: string;
  hasReadFromStandby: boolean;
  /** One for each database in which it has made a statement. */
  readonly stakes: Stake[];
}

/** The calls that have one lease and one fence share it. */
export function holderOf(key: HeldKey): KeyHolder {
  return (key.shared.holder ??= {
    fence: key.fence,
    row: hash('sha256', key.name).slice(0, 32),
    token: randomUUID(),
    hasReadFromStandby: false,
    stakes: [],
  } satisfies KeyHolder) as KeyHolder;
}

export function stakeOf(key: HeldKey, tableId: string): Stake {
  const holder = holderOf(key);
  let stake = holder.stakes.find((one) => one.tableId === tableId);
  if (!stake) holder.stakes.push((stake = new Stake(holder, tableId)));
  return stake;
}

/** What a claim has given. */
export interface Claimed {
  /** When the row was written, by the server's clock. It is 0 if the claim went beside an earlier one. */
  readonly stamp: number;
  /** For how many milliseconds the table has lost no row before its time. */
  readonly remembers: number;
  /** That of the query that the claim was made for. */
  readonly transaction: Transaction;
  /** If the claim was made inside it, the id that is in progress for as long as it has the row. */
  readonly id: string | undefined;
}

/** A request runs in a transaction of its own, or in that of the app's query. */
export type Where = 'alone' | 'inside';

/** What one holder has of its key's row in one database. */
export class Stake {
  /**
   * - `untried`: no claim has been sent.
   * - `unsure`: one has, but it may have been rolled back.
   * - `committed`: earlier holders are shut out for good.
   * - `gone`: it was committed, but a check has not found it since.
   */
  state: 'untried' | 'unsure' | 'committed' | 'gone' = 'untried';
  /** The claim that has last written the row. */
  written: Claimed | undefined = undefined;
  /** The token of an earlier holder whose fence is higher, as after a flush with Redis's clock set back. */
  earlierHolder: string | undefined = undefined;
  /** Why the holder may not write here, if it has read where it could not claim. */
  unclaimedRead: string | undefined = undefined;
  /** The calls that have made a statement in each open transaction. */
  calls: Map<Transaction, Set<HeldKey>> | undefined = undefined;
  /** A later holder that began before this time may have left no row. No write may go until the store rules that out. */
  private blindUntil: number | undefined = undefined;
  private writtenAt = -Infinity;
  private readonly underWay = { alone: 0, inside: 0 };
  private readonly onAnswered: (() => void)[] = [];

  constructor(
    readonly holder: KeyHolder,
    readonly tableId: string,
  ) {}

  /** Whether no crash or sweep can have taken the row. A check that missed it would fail the whole transaction. */
  isFreshFor(transaction: Transaction): boolean {
    const isAhead = this.written?.transaction === transaction && this.written.id === undefined;
    return isAhead && performance.now() - this.writtenAt < SURELY_KEPT_FOR;
  }

  /** Whether a claim has been made that can't have missed a later holder. */
  get counts(): boolean {
    return this.written !== undefined && this.blindUntil === undefined;
  }

  /** A claim inside a transaction keeps the row. The holder's other claims must know of it, or they would wait for it. */
  clash(where: Where): Promise<void> | undefined {
    const { alone, inside } = this.underWay;
    if (inside + (where === 'inside' ? alone : 0) === 0) return undefined;
    return new Promise((resolve) => this.onAnswered.push(resolve));
  }

  claimSent(where: Where): void {
    this.underWay[where]++;
    if (this.state === 'untried') this.state = 'unsure';
  }

  /** @param claimed Nothing if the claim failed. */
  claimAnswered(where: Where, key: HeldKey, claimed: Claimed | undefined): void {
    this.underWay[where]--;
    while (this.onAnswered.length > 0) this.onAnswered.shift()?.();
    if (!claimed) return;
    if (claimed.stamp !== 0 && claimed.stamp !== this.written?.stamp) {
      const now = performance.now();
      // If our own row has gone, so may a later holder's.
      const remembers = this.state === 'unsure' ? Math.min(claimed.remembers, SURELY_KEPT_FOR) : 0;
      const isSure = key.confirmedAt >= now - remembers && key.lossReason === undefined;
      if (!isSure) this.blindUntil = now;
      this.written = claimed;
      this.writtenAt = now;
    }
    if (where === 'alone') this.state = 'committed';
  }

  /** Asks the store where the table can't rule out a later holder. Gives whether the claim counts. */
  async confirm(key: HeldKey): Promise<boolean> {
    while (this.blindUntil !== undefined) {
      const askedAt = performance.now();
      if (!(await key.isStillHeld())) return false;
      if (askedAt >= (this.blindUntil ?? 0)) this.blindUntil = undefined;
    }
    return this.counts;
  }
}
