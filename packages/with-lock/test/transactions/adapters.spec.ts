import { startPostgres } from '@app/dev-servers';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Inject, Injectable } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { currentLock, LockLostError, RedisLockService, WithLock } from 'nestjs-with-lock';
import { RedisLockTestingModule } from 'nestjs-with-lock/testing';
import pg from 'pg';
import { allowNestjsCls, allowRequire } from '../nest/support/require-esm.js';
import { failureOf, Stage } from '../nest/support/stage.js';
import { strictly } from '../nest/support/strict-proxy.js';
import { abortOf } from '../support/observe.js';
import { ORMS } from '../support/orms/index.js';
import { CREATE_WALLETS, Orm } from '../support/orms/orm.js';

// What is particular to one library. A class stays wrapped once an app has had the module, so each
// test of how a client is found has a library of its own.

await allowNestjsCls();
await allowRequire('@mikro-orm/nestjs', '@nestjs/common', '@nestjs/core');

const stage = new Stage();
const postgres = await startPostgres();
const outsider = new pg.Pool({ connectionString: postgres.url });
const committed = async () => (await outsider.query('SELECT balance FROM wallets')).rows[0].balance;

/** Whether a key is still held once its call has ended. */
const outlastsCall = (locks: RedisLockService) => async () => (
  await locks.withLock('key', () => undefined),
  (await locks.inspect('key')) !== null
);

beforeEach(() =>
  outsider.query(`${CREATE_WALLETS}; DELETE FROM wallets; INSERT INTO wallets VALUES ('w', 0)`),
);
afterAll(async () => {
  await outsider.end();
  await postgres.stop();
});

describe('a client is found', () => {
  it('in a testing module that is never initialised, though its factory is slow', async () => {
    const { Kysely, PostgresDialect } = await import('kysely');
    const useFactory = async () => {
      await outsider.query('SELECT pg_sleep(0.05)');
      return new Kysely({ dialect: new PostgresDialect({ pool: outsider }) });
    };
    const metadata = {
      imports: [RedisLockTestingModule],
      providers: [{ provide: 'db', useFactory }],
    };
    const app = stage.closeLater(
      await Test.createTestingModule(metadata).setLogger(stage.logger).compile(),
    );
    expect(
      await app
        .get('db')
        .transaction()
        .execute(outlastsCall(app.get(RedisLockService))),
    ).toBe(true);
  });

  it('in a field that a provider sets in onModuleInit, and as an extended Prisma client', async () => {
    const { PrismaService } = await import('../support/orms/prisma.js');
    class Database {
      client: any;
      onModuleInit() {
        this.client = new PrismaService(new pg.Pool({ connectionString: postgres.url })).$extends(
          {},
        );
      }
      onApplicationShutdown() {
        return this.client.$disconnect();
      }
    }
    const app = await stage.boot({ providers: [Database] });
    const { client } = app.get(Database);
    expect(await client.$transaction(outlastsCall(app.get(RedisLockService)))).toBe(true);
    expect(await client.$transaction([client.wallet.count()])).toEqual([1]);
  });

  it('or its library is named at boot, if its insides have changed', async () => {
    const changed = { $connect() {}, $disconnect() {}, $extends() {}, $transaction() {} };
    const providers = [changed, { field: strictly({}) }].map((useValue, at) => ({
      provide: `${at}`,
      useValue,
    }));
    await stage.boot({ providers });
    expect(stage.log).toEqual([
      expect.stringMatching(/version of Prisma is not known.*locks.scope/),
    ]);
    expect(stage.reports).toEqual([
      expect.stringContaining('Prisma (0): transactions do not keep their locks'),
    ]);
  });

  it('or its library is named at boot, if its transactions no longer pass the wrapped method', async () => {
    const { DataSource } = await import('typeorm');
    class Changed extends DataSource {
      override transaction = async () => undefined as never;
    }
    await stage.boot({
      providers: [{ provide: 'db', useValue: new Changed({ type: 'postgres' }) }],
    });
    expect(stage.log).toEqual([
      expect.stringMatching(/version of TypeORM is not known.*went past/),
    ]);
    expect(stage.reports).toEqual([
      expect.stringContaining('TypeORM (db): transactions do not keep their locks'),
    ]);
  });
});

describe("the boot warns of lost updates, if it can't see the snapshots of a MySQL client", () => {
  const warning = (library: string, why: string) =>
    expect.stringMatching(
      new RegExp(`${library} .*\\(${why}\\), so .* can lose an update. Use READ COMMITTED`),
    );

  it('of Drizzle that is not on mysql2, once for any number of them', async () => {
    const { drizzle } = await import('drizzle-orm/mysql-proxy');
    const providers = ['one', 'other'].map((provide) => ({
      provide,
      useValue: drizzle(async () => ({ rows: [] })),
    }));
    await stage.boot({ providers });
    expect(stage.log).toEqual([warning('Drizzle', 'its driver is not mysql2')]);
  });

  it("of TypeORM on Aurora's Data API, whose transactions still keep their locks", async () => {
    const { DataSource } = await import('typeorm');
    const useValue = new DataSource({
      type: 'aurora-mysql',
      region: 'none',
      secretArn: 'none',
      resourceArn: 'none',
      database: 'none',
      // In place of the Data API's client, so that nothing can be sent.
      driver: Object,
    });
    await stage.boot({ providers: [{ provide: 'db', useValue }] });
    expect(stage.log).toEqual([warning('TypeORM', 'its driver is aurora-mysql')]);
    expect(stage.reports).toEqual([
      expect.stringContaining('TypeORM (db): transactions keep their locks'),
    ]);
  });
});

describe('a synchronous transaction', () => {
  async function openSqlite() {
    const [{ default: initSqlJs }, { drizzle }] = await Promise.all([
      import('sql.js'),
      import('drizzle-orm/sql-js'),
    ]);
    const db = drizzle(new (await initSqlJs()).Database());
    db.run('CREATE TABLE wallet AS SELECT 100 AS balance');
    const debit = () => db.run('UPDATE wallet SET balance = balance - 10');
    const debitAndThrow = () => {
      debit();
      throw new Error('undone');
    };
    return {
      db,
      debit,
      debitAndThrow,
      balance: () => db.values('SELECT balance FROM wallet')[0]![0],
    };
  }

  it('of Drizzle stays synchronous, and starts no lazy query that it returns', async () => {
    const { db, debit, debitAndThrow, balance } = await openSqlite();
    await stage.boot({ providers: [{ provide: 'db', useValue: db }] });
    // oxlint-disable-next-line no-thenable
    const lazy = { then: debit };
    expect(db.transaction(() => (debit(), lazy))).toBe(lazy);
    expect(() => db.transaction(debitAndThrow)).toThrow('undone');
    await outsider.query('SELECT 1');
    expect(balance()).toBe(90);
  });

  it('of @nestjs-cls/transactional is rolled back when it throws', async () => {
    const { ClsModule } = await import('nestjs-cls');
    const { ClsPluginTransactional, TransactionHost } = await import('@nestjs-cls/transactional');
    const { db, debit, debitAndThrow, balance } = await openSqlite();
    const adapter = {
      connection: db,
      optionsFactory: () => ({
        wrapWithTransaction: async (_: unknown, body: () => any, setClient: (tx: any) => void) =>
          db.transaction((tx) => (setClient(tx), body())),
        getFallbackInstance: () => db,
      }),
    };
    const plugins = [new ClsPluginTransactional({ adapter })];
    const host = (await stage.boot({ imports: [ClsModule.forRoot({ plugins })] })).get(
      TransactionHost,
    );
    await host.withTransaction(debit as never);
    await expect(host.withTransaction(debitAndThrow)).rejects.toThrow('undone');
    expect(balance()).toBe(90);
  });
});

describe("MikroORM's @Transactional()", () => {
  it.each(['above', 'below'])(
    '%s @WithLock commits, unless the lock is lost before the flush has ended',
    async (order) => {
      const { EntityManager, Transactional } = await import('@mikro-orm/postgresql');
      const decorators = [Transactional(), WithLock('key')] as MethodDecorator[];
      const [Outer, Inner] = order === 'above' ? decorators : decorators.reverse();
      @Injectable()
      class Wallets {
        constructor(@Inject(EntityManager) readonly em: InstanceType<typeof EntityManager>) {}

        @(Outer!)
        @(Inner!)
        async credit(afterFlush?: (signal: AbortSignal) => Promise<void>) {
          const wallet: any = await this.em.findOneOrFail('Wallet', 'w');
          const { signal } = currentLock();
          wallet.balance++;
          this.em
            .getContext()
            .getEventManager()
            .registerSubscriber({ afterFlush: () => afterFlush?.(signal) });
        }
      }
      const imports = [(await ORMS.MikroORM())(postgres.url, pg)];
      const app = await stage.boot({ imports, providers: [Wallets] });
      const [wallets, locks] = [app.get(Wallets), app.get(RedisLockService)];
      await Promise.all([wallets.credit(), wallets.credit()]);
      const lose = (signal: AbortSignal) => locks.forceRelease('key').then(() => abortOf(signal));
      expect(await failureOf(wallets.credit(lose))).toBeInstanceOf(LockLostError);
      expect(await committed()).toBe(2);
    },
  );
});

it("Sequelize's afterCommit hook enters the transaction's key, in a new transaction too", async () => {
  const app = await stage.boot(
    { imports: [(await ORMS.Sequelize())(postgres.url, pg)] },
    { wait: 0 },
  );
  const [{ sequelize }, locks] = [app.get<any>(Orm), app.get(RedisLockService)];
  const seen: string[] = [];
  const lock = (name: string) => locks.withLock('key', () => void seen.push(name));
  await sequelize.transaction((transaction: any) => {
    transaction.afterCommit(() => lock('hook'));
    transaction.afterCommit(() => sequelize.transaction(() => lock('next transaction')));
    return lock('body');
  });
  expect(seen).toEqual(['body', 'hook', 'next transaction']);
});
