import { Injectable } from '@nestjs/common';
import type { Transaction } from 'kysely';
import { currentLock } from 'nestjs-with-lock';
import { Database } from '../database/database.js';
import type { EntryKind, Tables } from '../database/tables.js';
import { FenceRefusals } from '../writes/fence-refusals.js';
import type { Entry, Page, PageQuery } from './points.dto.js';
import type { ClaimedAccount, Posting } from './posting.js';

const ENTRY = ['id', 'amount', 'balanceAfter'] as const;

export interface PastEntry {
  kind: EntryKind;
  amount: number;
  reversedBy: number | null;
}

@Injectable()
export class LedgerRepository {
  constructor(
    private readonly db: Database,
    private readonly fenceRefusals: FenceRefusals,
  ) {}

  /**
   * Reads an account and stamps it with the caller's fence, so that no earlier holder can write to
   * it from here on. It commits by itself: in a transaction, a frozen holder would keep the row.
   */
  async claim(userId: string): Promise<ClaimedAccount> {
    const fence = currentLock().fenceOf(`balance:${userId}`);
    const account = await this.db
      .insertInto('accounts')
      .values({ userId, fence })
      .onConflict((conflict) =>
        conflict.column('userId').doUpdateSet({ fence }).where('accounts.fence', '<=', fence),
      )
      .returningAll()
      .executeTakeFirst();
    if (!account) throw this.fenceRefusals.report(`account ${userId}`);
    return account;
  }

  /** Writes the balance and its entry, unless a later holder has claimed the account. */
  async append(trx: Transaction<Tables>, { fence, ...entry }: Posting): Promise<Entry> {
    const { numUpdatedRows } = await trx
      .updateTable('accounts')
      .set({ balance: entry.balanceAfter })
      .where('userId', '=', entry.userId)
      .where('fence', '=', fence)
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) throw this.fenceRefusals.report(`account ${entry.userId}`);
    return trx.insertInto('ledgerEntries').values(entry).returning(ENTRY).executeTakeFirstOrThrow();
  }

  async balanceOf(userId: string): Promise<number> {
    const account = await this.db
      .selectFrom('accounts')
      .select('balance')
      .where('userId', '=', userId)
      .executeTakeFirst();
    return account?.balance ?? 0;
  }

  findEntry(userId: string, id: number): Promise<PastEntry | undefined> {
    return this.db
      .selectFrom('ledgerEntries as entry')
      .leftJoin('ledgerEntries as reversal', 'reversal.reverses', 'entry.id')
      .select(['entry.kind', 'entry.amount', 'reversal.id as reversedBy'])
      .where('entry.userId', '=', userId)
      .where('entry.id', '=', id)
      .executeTakeFirst();
  }

  /** An entry gets its id while its account's row is locked, so none appears behind a cursor. */
  async page(userId: string, { limit, cursor }: PageQuery): Promise<Page> {
    const rows = await this.db
      .selectFrom('ledgerEntries')
      .select(ENTRY)
      .where('userId', '=', userId)
      .where('id', '>', cursor)
      .orderBy('id')
      .limit(limit + 1)
      .execute();
    const entries = rows.slice(0, limit);
    return { entries, nextCursor: rows.length > limit ? String(entries.at(-1)?.id) : null };
  }
}
