import { AsyncLocalStorage } from 'node:async_hooks';
import type { PgBouncer, PostgresServer } from '@app/dev-servers';
import { startPgBouncer, startPostgres, startProxy, waitFor } from '@app/dev-servers';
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

export const TABLE = 'with_lock.with_lock_fences';

/** Runs code beneath no lock, wherever it is called. */
export const outside = AsyncLocalStorage.snapshot();

type Queryable = Pick<pg.ClientBase, 'query'> | pg.Pool;

export const read = async (db: Queryable, id = 'a'): Promise<number> =>
  (await db.query('SELECT balance FROM wallets WHERE id = $1', [id])).rows[0].balance;

export const write = (db: Queryable, balance: number, id = 'a') =>
  db.query('UPDATE wallets SET balance = $2 WHERE id = $1', [id, balance]);

export const add = async (db: Queryable, amount: number, id = 'a') =>
  write(db, (await read(db, id)) + amount, id);

export const backendOf = async (db: Queryable): Promise<number> =>
  (await outside(() => db.query('SELECT pg_backend_pid() AS pid'))).rows[0].pid;

/** A transaction that is opened by hand, and so is no scope. */
export async function inTransaction<T>(
  pool: pg.Pool,
  work: (client: pg.PoolClient) => Promise<T>,
  mode = '',
): Promise<T> {
  const client = await pool.connect();
  // The fence may refuse even the BEGIN, so that must give the connection back too.
  return client
    .query(`BEGIN ${mode}`)
    .then(() => work(client))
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
  private made = 0;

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

  /** Has a holder of another app come, read and go, while the present one knows nothing of it. */
  async overtake(key = 'key', work: () => unknown = () => read(this.pool())): Promise<void> {
    await this.evict(key);
    await outside(async () => (await this.app()).withLock(key, work));
  }

  /** Runs work under the lock on `key`. The work must end well, and the lock must be lost. */
  async loseLock(locks: RedisLockService, work: () => Promise<unknown>): Promise<void> {
    const { outcome } = await failureOf(locks.withLock('key', work), LockLostError);
    if (outcome?.status === 'rejected') throw outcome.reason;
  }

  /** A new database with the wallet `a`, and a plain pool on it. */
  async database(): Promise<{ name: string; url: string; admin: pg.Pool }> {
    const name = `database${++this.made}`;
    await this.admin.query(`CREATE DATABASE ${name}`);
    const url = this.urlWith({ pathname: name });
    const admin = new pg.Pool({ connectionString: url }).on('error', () => undefined);
    this.afterTest(() => admin.ending || admin.end());
    await admin.query(`${CREATE_WALLETS}; INSERT INTO wallets VALUES ('a', 0)`);
    return { name, url, admin };
  }

  /** A new role that may use the wallets of that database, and nothing else. */
  async role(database: { url: string; admin: pg.Pool }, attributes = '') {
    const name = `role${++this.made}`;
    await database.admin.query(
      `CREATE ROLE ${name} LOGIN PASSWORD 'secret' ${attributes}; GRANT ALL ON wallets TO ${name}`,
    );
    const { href } = Object.assign(new URL(database.url), { username: name, password: 'secret' });
    return { name, url: href };
  }

  /** The server behind a network that can fail. */
  async proxied() {
    const proxy = await startProxy(this.postgres.port);
    this.afterTest(() => proxy.stop());
    return { proxy, url: this.urlWith({ port: String(proxy.port) }) };
  }

  /** Resolves once a claim or a check waits for another holder. */
  async untilBlocked(): Promise<void> {
    const waiting = `SELECT FROM pg_stat_activity WHERE query LIKE 'SELECT with_lock.enter%' AND state = 'active' AND wait_event_type IN ('Lock', 'Timeout')`;
    await waitFor(async () => (await this.admin.query(waiting)).rowCount, 'a claim to wait');
  }

  balance(id = 'a'): Promise<number> {
    return read(this.admin, id);
  }

  /** How many rows the fence's table has. */
  async rows(table = TABLE, admin = this.admin): Promise<number> {
    return (await admin.query(`SELECT count(*)::int FROM ${table}`)).rows[0].count;
  }
}
