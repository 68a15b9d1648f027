import { openDirectory, startPostgres } from '@app/dev-servers';
import { NestFactory } from '@nestjs/core';
import { RedisLockModule, RedisLockService } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { Site } from './site.js';

export const ACCOUNTS = 10_000;

/** Redis, PostgreSQL, and an app in this process with a plain pool and a fenced one. */
export interface FenceSite extends AsyncDisposable {
  readonly locks: RedisLockService;
  readonly plain: pg.Pool;
  readonly fenced: pg.Pool;
}

/** @param isDurable Whether PostgreSQL flushes each commit to disk. */
export async function openFenceSite(isDurable: boolean): Promise<FenceSite> {
  const site = await Site.open('single');
  const directory = await openDirectory();
  const postgres = await startPostgres(isDurable ? { dataDir: directory.path } : {});
  const app = await NestFactory.createApplicationContext(
    RedisLockModule.forRoot({ redis: site.address.url }),
    { logger: ['error', 'warn'] },
  );
  const config = { connectionString: postgres.url };
  const pools = { plain: new pg.Pool(config), fenced: new (fenced(pg).Pool)(config) };
  for (const pool of Object.values(pools)) pool.on('error', () => undefined);
  await pools.plain.query(`
    CREATE TABLE accounts (id integer PRIMARY KEY, balance integer NOT NULL DEFAULT 0, fence bigint NOT NULL DEFAULT 0);
    INSERT INTO accounts SELECT generate_series(0, ${ACCOUNTS - 1});
    ANALYZE accounts`);
  return {
    locks: app.get(RedisLockService),
    ...pools,
    async [Symbol.asyncDispose](): Promise<void> {
      await app.close();
      await Promise.all([pools.plain.end(), pools.fenced.end()]);
      await postgres.stop();
      await directory.release();
      await site[Symbol.asyncDispose]();
    },
  };
}
