import { Injectable, Logger } from '@nestjs/common';
import { Cron, CronExpression } from '@nestjs/schedule';
import { metrics } from '@opentelemetry/api';
import { sql } from 'kysely';
import { currentLock, OncePerTick } from 'nestjs-with-lock';
import { Database } from '../database/database.js';

const BATCH_SIZE = 100;

interface CheckedAccount {
  userId: string;
  matches: boolean;
}

/** Reports balances that are not the sum of their ledger. Which one is right is for a person to say. */
@Injectable()
export class ReconciliationJob {
  private readonly logger = new Logger(ReconciliationJob.name);
  private readonly found = metrics.getMeter('points').createCounter('points.ledger.mismatches', {
    description: 'Balances found to differ from their ledger, added up over all runs',
  });

  constructor(private readonly db: Database) {}

  /** Gives the users whose balance is wrong, or undefined if this run is another instance's. */
  @Cron(CronExpression.EVERY_MINUTE, { name: 'reconciliation' })
  @OncePerTick('reconciliation')
  async run(): Promise<string[] | undefined> {
    const mismatched: string[] = [];
    for await (const { userId, matches } of this.checkAccounts()) {
      if (matches) continue;
      this.logger.error(`The balance of ${userId} is not the sum of its ledger`);
      mismatched.push(userId);
    }
    this.found.add(mismatched.length);
    return mismatched;
  }

  /** A statement sees a balance and its entries at one moment, so it needs no account's lock. */
  private async *checkAccounts(): AsyncIterable<CheckedAccount> {
    let after: string | undefined = '';
    while (after !== undefined) {
      currentLock().assertHeld();
      const { rows }: { rows: CheckedAccount[] } = await sql<CheckedAccount>`
        select user_id, balance = (
          select coalesce(sum(amount), 0) from ledger_entries where user_id = accounts.user_id
        ) as matches
        from accounts where user_id > ${after} order by user_id limit ${BATCH_SIZE}
      `.execute(this.db);
      yield* rows;
      after = rows.at(-1)?.userId;
    }
  }
}
