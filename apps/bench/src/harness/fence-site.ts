import { openDirectory, startPostgres, startProxy } from '@app/dev-servers';
import { NestFactory } from '@nestjs/core';
import * as library from 'nestjs-with-lock';
import * as driver from 'nestjs-with-lock/pg';
import pg from 'pg';
import { importReleased } from '../repository.js';
import { Site } from './site.js';

export const ACCOUNTS = 10_000;

/** An app in this process, and its fenced pool. */
interface FencedApp {
  readonly locks: library.RedisLockService;
  readonly fenced: pg.Pool;
}

/** Redis, PostgreSQL, a plain pool, and an app each of today's code and of the released version. */
export interface FenceSite extends FencedApp, AsyncDisposable {
  readonly plain: pg.Pool;
  readonly released: FencedApp;
}

/** `durable` flushes each commit to disk. `distant` is behind a proxy that holds each request for 1 ms. */
export type Database = 'local' | 'durable' | 'distant';

export async function openFenceSite(database: Database): Promise<FenceSite> {
  const site = await Site.open();
  const directory = await openDirectory();
  const postgres = await startPostgres(database === 'durable' ? { dataDir: directory.path } : {});
  const proxy = database === 'distant' ? await startProxy(postgres.port) : undefined;
  proxy?.delay(1, 'requests');
  const { href } = Object.assign(new URL(postgres.url), { port: (proxy ?? postgres).port });
  const closers: (() => Promise<unknown>)[] = [];

  const poolOf = ({ Pool }: typeof pg): pg.Pool => {
    const pool = new Pool({ connectionString: href, idleTimeoutMillis: 0 });
    closers.push(() => pool.end());
    return pool.on('error', () => undefined);
  };
  const start = async (
    { RedisLockModule, RedisLockService }: typeof library,
    { fenced }: typeof driver,
    name: string,
  ): Promise<FencedApp> => {
    const app = await NestFactory.createApplicationContext(
      RedisLockModule.forRoot({ redis: site.address.url, prefix: `${name}:` }),
      { logger: ['error', 'warn'] },
    );
    closers.push(() => app.close());
    return { locks: app.get(RedisLockService), fenced: poolOf(fenced(pg, { table: name })) };
  };

  const plain = poolOf(pg);
  await plain.query(`
    CREATE TABLE accounts (id integer PRIMARY KEY, balance integer NOT NULL DEFAULT 0, fence bigint NOT NULL DEFAULT 0);
    INSERT INTO accounts SELECT generate_series(0, ${ACCOUNTS - 1});
    ANALYZE accounts`);
  return {
    plain,
    ...(await start(library, driver, 'ours')),
    released: await start(
      await importReleased('index.js'),
      await importReleased('pg/index.js'),
      'prev',
    ),
    async [Symbol.asyncDispose](): Promise<void> {
      for (const close of closers) await close();
      await proxy?.stop();
      await postgres.stop();
      await directory.release();
      await site[Symbol.asyncDispose]();
    },
  };
}
