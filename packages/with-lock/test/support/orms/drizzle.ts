import { Inject, Injectable } from '@nestjs/common';
import { eq } from 'drizzle-orm';
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import type pg from 'pg';
import type { Orm, OrmModule, Wallets } from './orm.js';
import { ormModule } from './orm.js';

const DRIZZLE = Symbol('drizzle');
const wallets = pgTable('wallets', { id: text().primaryKey(), balance: integer().notNull() });

const walletsOn = (db: Pick<NodePgDatabase, 'select' | 'update' | 'transaction'>): Wallets => ({
  read: async (id) => (await db.select().from(wallets).where(eq(wallets.id, id)))[0]!.balance,
  write: (id, balance) => db.update(wallets).set({ balance }).where(eq(wallets.id, id)),
  savepoint: (work) => db.transaction((tx) => work(walletsOn(tx))),
});

@Injectable()
export class DrizzleWallets implements Orm {
  readonly wallets: Wallets;

  constructor(@Inject(DRIZZLE) readonly db: NodePgDatabase & { $client: pg.Pool }) {
    this.wallets = walletsOn(db);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.db.transaction((tx) => work(walletsOn(tx)));
  }

  onApplicationShutdown() {
    return this.db.$client.end();
  }
}

export const drizzleModule: OrmModule = (url, driver) =>
  ormModule(DrizzleWallets, {
    providers: [
      { provide: DRIZZLE, useFactory: () => drizzle(new driver.Pool({ connectionString: url })) },
    ],
  });
