import { AsyncLocalStorage } from 'node:async_hooks';
import type { PgBouncer, PostgresServer } from '@app/dev-servers';
import { startPgBouncer, startPostgres } from '@app/dev-servers';
import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import type { RedisLockService } from 'nestjs-with-lock';
import { LockLostError } from 'nestjs-with-lock';
import type { FenceOptions } from 'nestjs-with-lock/pg';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { failureOf } from '../../support/observe.js';
import { CREATE_WALLETS } from '../../support/orms/orm.js';
import { RedisStage } from '../../support/redis-stage.js';
import { single } from '../../support/topologies.js';

export const ROUTES = ['directly', 'through PgBouncer'] as const;
export type Route = (typeof ROUTES)[number];

/** Runs code beneath no lock, wherever it is called. */
export const outside = AsyncLocalStorage.snapshot();

type Queryable = Pick<pg.ClientBase, 'query'> | pg.Pool;

export const read = async (db: Queryable, id = 'a'): Promise<number> =>
  (await db.query('SELECT balance FROM wallets WHERE id = $1', [id])).rows[0].balance;

export const write = (db: Queryable, balance: number, id = 'a') =>
  db.query('UPDATE wallets SET balance = $2 WHERE id = $1', [id, balance]);

export const add = async (db: Queryable, amount: number, id = 'a') =>
  write(db, (await read(db, id)) + amount, id);

/** A transaction that is opened by hand, and so is no scope. */
export async function inTransaction<T>(
  pool: pg.Pool,
  work: (client: pg.PoolClient) => Promise<T>,
  mode = '',
): Promise<T> {
  const client = await pool.connect();
  await client.query(`BEGIN ${mode}`);
  return work(client)
    .then(
      (result) => client.query('COMMIT').then(() => result),
      (error: unknown) => client.query('ROLLBACK').then(() => Promise.reject(error)),
    )
    .finally(() => client.release());
}

/** Redis, PostgreSQL and PgBouncer. Each test begins with the empty wallets `a` to `z`. */
export class FenceStage extends RedisStage {
  postgres!: PostgresServer;
  /** On plain `pg`. */
  admin!: pg.Pool;
  private bouncer!: PgBouncer;

  constructor() {
    super(single);
    beforeAll(async () => {
      this.postgres = await startPostgres();
      this.bouncer = await startPgBouncer(this.postgres.url);
      this.admin = new pg.Pool({ connectionString: this.postgres.url });
      this.admin.on('error', () => undefined);
      await this.admin.query(CREATE_WALLETS);
    }, 60_000);
    beforeEach(async () => {
      await this.admin.query(
        'DELETE FROM wallets; INSERT INTO wallets SELECT chr(code), 0 FROM generate_series(97, 122) code',
      );
    });
    afterAll(async () => {
      await this.admin.end();
      await this.bouncer.stop();
      await this.postgres.stop();
    });
  }

  url(route: Route = 'directly'): string {
    return route === 'directly' ? this.postgres.url : this.bouncer.url;
  }

  /** The server's URL with some parts replaced. */
  urlWith(parts: Partial<Pick<URL, 'username' | 'password' | 'pathname' | 'port'>>): string {
    return Object.assign(new URL(this.postgres.url), parts).href;
  }

  /** A fenced pool, which ends with the test. */
  pool(config: pg.PoolConfig = {}, options?: FenceOptions): pg.Pool {
    const pool = new (fenced(pg, options).Pool)({ connectionString: this.url(), ...config });
    pool.on('error', () => undefined);
    this.afterTest(() => pool.ending || pool.end());
    return pool;
  }

  /** A connection of the pool, which is closed when the test ends. */
  async connect(pool: pg.Pool): Promise<pg.PoolClient> {
    const client = await pool.connect();
    client.on('error', () => undefined);
    this.afterTest(() => client.release(true));
    return client;
  }

  /** Has a holder of another app come and go, while the present one knows nothing of it. */
  async overtake(key = 'key', work: () => unknown = () => undefined): Promise<void> {
    await this.evict(key);
    await outside(async () => (await this.app()).withLock(key, work));
  }

  /** Runs work under the lock on `key`. The work must end well, and the lock must be lost. */
  async loseLock(locks: RedisLockService, work: () => Promise<unknown>): Promise<void> {
    const { outcome } = await failureOf(locks.withLock('key', work), LockLostError);
    if (outcome?.status === 'rejected') throw outcome.reason;
  }

  /** Puts the monotonic clock forward, for the rest of the file. */
  skipTime(time: number): void {
    const now = performance.now.bind(performance);
    performance.now = () => now() + time;
  }

  balance(id = 'a'): Promise<number> {
    return read(this.admin, id);
  }

  /** How many rows the fence's table has. */
  async rows(table = 'with_lock_fences'): Promise<number> {
    return (await this.admin.query(`SELECT count(*)::int FROM ${table}`)).rows[0].count;
  }
}
