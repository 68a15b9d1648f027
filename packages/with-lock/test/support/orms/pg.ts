import { Inject, Injectable } from '@nestjs/common';
import pg from 'pg';
import type { Orm, OrmModule, Wallets } from './orm.js';
import { inSavepoint, ormModule } from './orm.js';

const walletsOn = (db: pg.Pool | pg.PoolClient): Wallets => ({
  read: async (id) =>
    (await db.query('SELECT balance FROM wallets WHERE id = $1', [id])).rows[0].balance,
  write: (id, balance) => db.query('UPDATE wallets SET balance = $2 WHERE id = $1', [id, balance]),
  savepoint: (work) =>
    inSavepoint(
      (text) => db.query(text),
      () => work(walletsOn(db)),
    ),
});

@Injectable()
export class PgWallets implements Orm {
  readonly wallets: Wallets;

  constructor(@Inject(pg.Pool) readonly pool: pg.Pool) {
    this.wallets = walletsOn(pool);
  }

  async transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    const client = await this.pool.connect();
    try {
      await client.query('BEGIN');
      const result = await work(walletsOn(client));
      await client.query('COMMIT');
      return result;
    } catch (error) {
      await client.query('ROLLBACK');
      throw error;
    } finally {
      client.release();
    }
  }

  onApplicationShutdown() {
    return this.pool.end();
  }
}

export const pgModule: OrmModule = (url, driver) =>
  ormModule(PgWallets, {
    providers: [{ provide: pg.Pool, useFactory: () => new driver.Pool({ connectionString: url }) }],
  });
