import { Inject, Injectable } from '@nestjs/common';
import { Kysely, MysqlDialect, PostgresDialect, sql } from 'kysely';
import type { Level, MysqlModule, Orm, OrmModule, Wallets } from './orm.js';
import { inSavepoint, ormModule } from './orm.js';

interface Tables {
  wallets: { id: string; balance: number };
}

const walletsOn = (db: Kysely<Tables>): Wallets => ({
  read: async (id) =>
    (await db.selectFrom('wallets').selectAll().where('id', '=', id).executeTakeFirstOrThrow())
      .balance,
  write: (id, balance) => db.updateTable('wallets').set({ balance }).where('id', '=', id).execute(),
  savepoint: (work) =>
    inSavepoint(
      (text) => sql.raw(text).execute(db),
      () => work(walletsOn(db)),
    ),
});

@Injectable()
export class KyselyWallets implements Orm {
  readonly wallets: Wallets;

  constructor(@Inject(Kysely) readonly db: Kysely<Tables>) {
    this.wallets = walletsOn(db);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    const builder = this.db.transaction();
    return (
      level ? builder.setIsolationLevel(level.toLowerCase() as Lowercase<Level>) : builder
    ).execute((trx) => work(walletsOn(trx)));
  }

  /** An instance that has never connected would not end its pool. */
  onModuleInit() {
    return this.db.connection().execute(async () => undefined);
  }

  onApplicationShutdown() {
    return this.db.destroy();
  }
}

export const kyselyModule: OrmModule = (url, driver) =>
  ormModule(KyselyWallets, {
    providers: [
      {
        provide: Kysely,
        useFactory: () =>
          new Kysely({
            dialect: new PostgresDialect({ pool: new driver.Pool({ connectionString: url }) }),
          }),
      },
    ],
  });

export const onMysql: MysqlModule = async (url) => {
  const { createPool } = await import('mysql2');
  // With a log, kysely puts methods of its own on each connection.
  const useFactory = () =>
    new Kysely({ dialect: new MysqlDialect({ pool: createPool(url) }), log: () => undefined });
  return ormModule(KyselyWallets, { providers: [{ provide: Kysely, useFactory }] });
};
