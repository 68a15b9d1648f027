import type { DynamicModule } from '@nestjs/common';
import type pg from 'pg';

/** `npm run test:matrix -- --orms newest` has each ORM's name stand for its newest major version. */
export const HAS_NEWEST_ORMS = process.env.MATRIX_ORMS !== undefined;

export const CREATE_WALLETS =
  'CREATE TABLE IF NOT EXISTS wallets (id text PRIMARY KEY, balance integer NOT NULL)';

/** The wallet must exist. Each method is one statement, made as the library's users would make it. */
export interface Wallets {
  read(id: string): Promise<number>;
  write(id: string, balance: number): Promise<unknown>;
  /** Only in a transaction. */
  savepoint<T>(work: (wallets: Wallets) => Promise<T>): Promise<T>;
}

export type Level = 'READ COMMITTED' | 'REPEATABLE READ' | 'SERIALIZABLE';

/** The token of the provider that each library's module exports. */
export abstract class Orm {
  abstract readonly wallets: Wallets;
  abstract transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T>;
  /** For a library that picks replicas: each of its ways to read that leaves the choice to it. */
  reads?(id: string): Promise<number>[];
  readFromReplica?(id: string): Promise<number>;
  /** For a library whose transactions have a time limit. */
  limited?<T>(timeout: number, work: (wallets: Wallets) => Promise<T>): Promise<T>;
  /** For a library whose `transaction` would join one around it. */
  independent?<T>(work: (wallets: Wallets) => Promise<T>): Promise<T>;
  /** For a library whose listeners inherit a transaction, unless they say that they want none. */
  outside?<T>(work: () => Promise<T>): Promise<T>;
}

/** `pg` itself, or `fenced(pg)`. */
export type Driver = typeof pg;

/** Wires a library as its own docs for Nest do. Its client is a provider, and closes with the app. */
export type OrmModule = (url: string, driver: Driver, replicaUrl?: string) => DynamicModule;

export type MysqlModule = (url: string) => Promise<DynamicModule>;

/** For a library that has no savepoints of its own. */
export async function inSavepoint<T>(
  run: (sql: string) => Promise<unknown>,
  work: () => Promise<T>,
) {
  await run('SAVEPOINT inner_work');
  return work().catch(async (error: unknown) => {
    await run('ROLLBACK TO SAVEPOINT inner_work');
    throw error;
  });
}

export function ormModule(
  implementation: new (...args: never[]) => Orm,
  { imports = [], providers = [] }: Pick<DynamicModule, 'imports' | 'providers'>,
): DynamicModule {
  return {
    module: class WalletsModule {},
    imports,
    providers: [...providers, { provide: Orm, useClass: implementation }],
    exports: [Orm],
  };
}

/** For a library that takes no URL there. */
export function partsOf(url: string) {
  const { hostname: host, port, username, password, pathname } = new URL(url);
  return { host, port: Number(port), username, password, database: pathname.slice(1) };
}
