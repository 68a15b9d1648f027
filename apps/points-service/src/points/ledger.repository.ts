import { Injectable } from '@nestjs/common';
import type { Transaction } from 'kysely';
import { Database } from '../database/database.js';
import type { EntryKind, Tables } from '../database/tables.js';
import type { Entry, Page, PageQuery } from './points.dto.js';
import type { Posting } from './posting.js';

const ENTRY = ['id', 'amount', 'balanceAfter'] as const;

export interface PastEntry {
  kind: EntryKind;
  amount: number;
  reversedBy: number | null;
}

@Injectable()
export class LedgerRepository {
  constructor(private readonly db: Database) {}

  /** Writes the balance and its entry. An account begins with its first entry. */
  async append(trx: Transaction<Tables>, posting: Posting): Promise<Entry> {
    const { userId, balanceAfter: balance } = posting;
    await trx
      .insertInto('accounts')
      .values({ userId, balance })
      .onConflict((conflict) => conflict.column('userId').doUpdateSet({ balance }))
      .execute();
    return trx
      .insertInto('ledgerEntries')
      .values(posting)
      .returning(ENTRY)
      .executeTakeFirstOrThrow();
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
