import { Inject, Injectable } from '@nestjs/common';
import { defineContract, postgres15, postgresDriver } from '@prisma/orm-postgres/contract-builder';
import postgres from '@prisma/orm-postgres/runtime';
import type pg from 'pg';
import type { Orm, OrmModule, Wallets } from '../orm.js';
import { ormModule } from '../orm.js';

const PRISMA = Symbol('prisma');

const contract = defineContract(
  { requiredCapabilities: [...postgres15, ...postgresDriver] },
  ({ field, model, type }) => ({
    models: {
      Wallet: model('Wallet', {
        fields: { id: field.column(type.String()).id(), balance: field.column(type.Int()) },
      }).sql({ table: 'wallets' }),
    },
  }),
);

const connect = (pool: pg.Pool, timeout?: number) =>
  postgres({
    contract,
    pg: pool, // Prisma 8
    transactionOptions: { timeout },
    // No migration has signed these databases.
    verifyContractSignature: false,
  });

type Database = ReturnType<typeof connect>;

const walletsOn = (db: Pick<Database, 'orm' | 'transaction'>): Wallets => ({
  read: async (id) => (await db.orm.public.Wallet.where({ id }).first())!.balance,
  write: (id, balance) => db.orm.public.Wallet.where({ id }).updateFirst({ balance }),
  savepoint: (work) => db.transaction((tx) => work(walletsOn(tx))),
});

@Injectable()
export class PrismaWallets implements Orm {
  readonly wallets: Wallets;

  constructor(
    @Inject(PRISMA) private readonly db: Database,
    @Inject('pool') private readonly pool: pg.Pool,
  ) {
    this.wallets = walletsOn(db);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.db.transaction((tx) => work(walletsOn(tx)));
  }

  limited<T>(timeout: number, work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.db.transaction((tx) => work(walletsOn(tx)), { timeout });
  }

  async onApplicationShutdown() {
    await this.db.close();
    await this.pool.end();
  }
}

export const prismaModule: OrmModule = (url, driver) =>
  ormModule(PrismaWallets, {
    providers: [
      { provide: 'pool', useFactory: () => new driver.Pool({ connectionString: url }) },
      { provide: PRISMA, inject: ['pool'], useFactory: connect },
    ],
  });

/** A client that no module provides. */
export function openPrisma(pool: pg.Pool, timeout?: number) {
  const client = connect(pool, timeout);
  return { client, orm: new PrismaWallets(client, pool) };
}
