import { hash, randomUUID } from 'node:crypto';
import type { HeldKey } from '../../lock/holder/held-key.js';
import { ROW_LIFETIME } from '../database/functions.js';
import type { AppTransaction } from './app-transaction.js';

/** How long we count on a row to stay. The server's clock may run faster than ours, or be stepped. */
const SAFE_ROW_LIFETIME = ROW_LIFETIME / 2;

/** One holder of one key. Calls that enter the key through a reentrant holder or a scope are the same holder. */
export interface KeyHolder {
  readonly fence: number;
  /** The primary key of the key's row. It is a hash, which fits any key and keeps its text out of SQL. */
  readonly rowId: string;
  /** What a claim writes and a check looks for. Two holders may have the same fence after a flush. */
  readonly token: string;
  hasReadFromStandby: boolean;
  /** One for each database in which it has made a statement. */
  readonly claims: RowClaim[];
}

// An app can load the ESM and the CommonJS build at once, and both must give a holder the same token.
const HOLDERS = Symbol.for('nestjs-with-lock:key-holders');
const shared = globalThis as { [HOLDERS]?: WeakMap<object, KeyHolder> };
const holders = (shared[HOLDERS] ??= new WeakMap<object, KeyHolder>());

export function holderOf(key: HeldKey): KeyHolder {
  let holder = holders.get(key.holderIdentity);
  if (holder) return holder;
  holder = {
    fence: key.fence,
    rowId: hash('sha256', key.name).slice(0, 32),
    token: randomUUID(),
    hasReadFromStandby: false,
    claims: [],
  };
  holders.set(key.holderIdentity, holder);
  return holder;
}

export function claimOf(key: HeldKey, tableId: string): RowClaim {
  const holder = holderOf(key);
  let claim = holder.claims.find((one) => one.tableId === tableId);
  if (!claim) holder.claims.push((claim = new RowClaim(holder, tableId)));
  return claim;
}

/** The server's answer to a claim. */
export interface ClaimResult {
  /**
   * When the row expires, by the server's clock. It tells one write of the row from another. It is
   * 0 on a side connection, which does not write the row (see `ENTER`).
   */
  readonly stamp: number;
  /** For how many milliseconds no row of the table has been lost to a crash or an early deletion. */
  readonly intactFor: number;
  /** The transaction of the query that the claim was made for. */
  readonly transaction: AppTransaction;
  /** If the claim was made inside that transaction, the id of the subtransaction that wrote the row. */
  readonly transactionId: string | undefined;
}

/** Which transaction a claim or a check runs in: one of its own, or that of the app's query. */
export type RunsIn = 'ownTransaction' | 'appTransaction';

/**
 * One holder's claim on its key's row, in one database. To claim the row is to write the holder's
 * token into it. The checks of earlier holders then fail.
 */
export class RowClaim {
  /**
   * - `unsent`: no claim has been sent.
   * - `sent`: one has, but it may have been rolled back.
   * - `committed`: earlier holders are shut out for good.
   * - `gone`: it was committed, but a later check did not find the row.
   */
  state: 'unsent' | 'sent' | 'committed' | 'gone' = 'unsent';
  /** The claim that has last written the row. */
  lastWrite: ClaimResult | undefined = undefined;
  /** The token of an earlier holder whose fence is higher, as after a flush with Redis's clock set back. */
  earlierHolder: string | undefined = undefined;
  /** Set if the holder has read without a claim. It says where, for the error that a write gets. */
  unclaimedRead: string | undefined = undefined;
  /** For each open transaction, the calls of this holder that have made a statement in it. */
  calls: Map<AppTransaction, Set<HeldKey>> | undefined = undefined;
  /**
   * Set if the claim may have succeeded only because a later holder's row was lost. For example:
   *
   * 1. A freezes, and its lease ends.
   * 2. B takes the key and claims the row, which a crash or the sweep then removes.
   * 3. A wakes, and its claim finds no row in its way.
   *
   * So no write is sent until the store, asked after this time, says that the key is still held.
   */
  private mustConfirmAfter: number | undefined = undefined;
  private writtenAt = -Infinity;
  private readonly unanswered = { ownTransaction: 0, appTransaction: 0 };
  private readonly onAnswered: (() => void)[] = [];

  constructor(
    readonly holder: KeyHolder,
    readonly tableId: string,
  ) {}

  /**
   * Whether the row was claimed just ahead of this transaction, so that it must still be there.
   * Otherwise it is claimed again, since a check that missed it would fail the whole transaction.
   */
  isFreshFor(transaction: AppTransaction): boolean {
    const wasClaimedForIt =
      this.lastWrite?.transaction === transaction && this.lastWrite.transactionId === undefined;
    return wasClaimedForIt && performance.now() - this.writtenAt < SAFE_ROW_LIFETIME;
  }

  /** Whether the row has been claimed, and no later holder can have come before that. */
  get isTrusted(): boolean {
    return this.lastWrite !== undefined && this.mustConfirmAfter === undefined;
  }

  /**
   * Waits for a claim of this holder that is on its way, if either runs in a transaction of the
   * app. Such a claim locks the row until the commit. Once it is answered, the other claim can use
   * a side connection, and need not wait for that commit.
   */
  awaitConflictingClaims(runsIn: RunsIn): Promise<void> | undefined {
    const { ownTransaction, appTransaction } = this.unanswered;
    if (appTransaction + (runsIn === 'appTransaction' ? ownTransaction : 0) === 0) return undefined;
    return new Promise((resolve) => this.onAnswered.push(resolve));
  }

  /** An earlier holder may still commit after such a read, so this holder may no longer write here. */
  readWithoutClaim(description: string): void {
    if (this.state === 'unsent' || this.state === 'sent') this.unclaimedRead ??= description;
  }

  sent(runsIn: RunsIn): void {
    this.unanswered[runsIn]++;
    if (this.state === 'unsent') this.state = 'sent';
  }

  /** @param result Nothing if the claim failed. */
  answered(runsIn: RunsIn, key: HeldKey, result: ClaimResult | undefined): void {
    this.unanswered[runsIn]--;
    while (this.onAnswered.length > 0) this.onAnswered.shift()?.();
    if (!result) return;
    if (result.stamp !== 0 && result.stamp !== this.lastWrite?.stamp) {
      const now = performance.now();
      // If this holder has had a row before, that was lost, and so a later holder's may have been too.
      const intactFor = this.state === 'sent' ? Math.min(result.intactFor, SAFE_ROW_LIFETIME) : 0;
      const noLaterHolder = key.confirmedAt >= now - intactFor && key.lossReason === undefined;
      if (!noLaterHolder) this.mustConfirmAfter = now;
      this.lastWrite = result;
      this.writtenAt = now;
    }
    if (runsIn === 'ownTransaction') this.state = 'committed';
  }

  /** Asks the store whether the key is still held, if that is needed. Gives `isTrusted`. */
  async confirm(key: HeldKey): Promise<boolean> {
    while (this.mustConfirmAfter !== undefined) {
      const askedAt = performance.now();
      if (!(await key.isStillHeld())) return false;
      if (askedAt >= (this.mustConfirmAfter ?? 0)) this.mustConfirmAfter = undefined;
    }
    return this.isTrusted;
  }
}
