import { Inject, Injectable } from '@nestjs/common';
import { eq } from 'drizzle-orm';
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text, withReplicas } from 'drizzle-orm/pg-core';
import type pg from 'pg';
import type { Level, MysqlModule, Orm, OrmModule, Wallets } from './orm.js';
import { ormModule } from './orm.js';

const DRIZZLE = Symbol('drizzle');
const table = pgTable('wallets', { id: text().primaryKey(), balance: integer().notNull() });

type Database = NodePgDatabase<{ wallets: typeof table }> & {
  $client: pg.Pool;
  $primary?: Database;
  $replicas?: Database[];
};

const walletsOn = (
  db: Pick<Database, 'select' | 'update' | 'transaction'>,
  wallets: typeof table,
): Wallets => ({
  read: async (id) => (await db.select().from(wallets).where(eq(wallets.id, id)))[0]!.balance,
  write: (id, balance) => db.update(wallets).set({ balance }).where(eq(wallets.id, id)),
  savepoint: (work) => db.transaction((tx) => work(walletsOn(tx, wallets))),
});

@Injectable()
export class DrizzleWallets implements Orm {
  readonly wallets: Wallets;

  constructor(
    @Inject(DRIZZLE) readonly db: Database,
    @Inject('table') private readonly table: Parameters<typeof walletsOn>[1],
  ) {
    this.wallets = walletsOn(db, table);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    const config = level && { isolationLevel: level.toLowerCase() as Lowercase<Level> };
    return this.db.transaction((tx) => work(walletsOn(tx, this.table)), config);
  }

  reads(id: string) {
    const { db } = this;
    const where = eq(table.id, id);
    const one = db.$with('one').as(db.select().from(table).where(where));
    return [
      db.select().from(table).where(where),
      db.selectDistinct().from(table).where(where),
      db.with(one).select().from(one),
      db.query.wallets.findMany({ where }),
    ].map(async (query) => (await query)[0]!.balance);
  }

  readFromReplica(id: string) {
    return walletsOn(this.db.$replicas![0]!, table).read(id);
  }

  onApplicationShutdown() {
    const { $primary = this.db, $replicas = [] } = this.db;
    return Promise.all([$primary, ...$replicas].map(({ $client }) => $client.end()));
  }
}

const moduleOf = (useFactory: () => object, wallets: object) =>
  ormModule(DrizzleWallets, {
    providers: [
      { provide: DRIZZLE, useFactory },
      { provide: 'table', useValue: wallets },
    ],
  });

export const drizzleModule: OrmModule = (url, driver, replicaUrl) => {
  const open = (connectionString: string) =>
    drizzle({ client: new driver.Pool({ connectionString }), schema: { wallets: table } });
  return moduleOf(
    () => (replicaUrl ? withReplicas(open(url), [open(replicaUrl)]) : open(url)),
    table,
  );
};

export const onMysql: MysqlModule = async (url) => {
  const { createPool } = await import('mysql2/promise');
  const mysql = await import('drizzle-orm/mysql2');
  const { char, int, mysqlTable } = await import('drizzle-orm/mysql-core');
  const wallets = mysqlTable('wallets', { id: char().primaryKey(), balance: int().notNull() });
  return moduleOf(() => mysql.drizzle({ client: createPool(url) }), wallets);
};
