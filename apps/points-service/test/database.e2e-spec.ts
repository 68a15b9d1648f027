import { waitFor } from '@app/dev-servers';
import { SchedulerRegistry } from '@nestjs/schedule';
import { Test, type TestingModule } from '@nestjs/testing';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { sql } from 'kysely';
import { RedisLockService } from 'nestjs-with-lock';
import { AppModule } from '../src/app.module.js';
import { Database } from '../src/database/database.js';
import { LedgerRepository } from '../src/points/ledger.repository.js';
import { ReconciliationJob } from '../src/reconciliation/reconciliation.job.js';
import { Settings } from '../src/settings/settings.js';
import { BOOT_TIMEOUT, deploy, type Deployment } from './support/deployment.js';

let deployment: Deployment;
let apps: TestingModule[];

// In one process the apps reach the empty database within a millisecond of each other.
beforeAll(async () => {
  deployment = await deploy();
  const boot = () =>
    Test.createTestingModule({ imports: [AppModule] })
      .overrideProvider(Settings)
      .useValue(new Settings({ ...deployment.env, DATABASE_TIMEOUT: '30000' }))
      .compile();
  apps = await Promise.all(Array.from({ length: 4 }, boot));
  for (const app of apps) {
    app.useLogger(false);
    await app.init();
    await app.get(SchedulerRegistry).getCronJob('reconciliation').stop();
  }
}, BOOT_TIMEOUT);
afterAll(async () => {
  await Promise.all(apps.map((app) => app.close()));
  await deployment.stop();
});

it('instances that boot at once migrate the database once', async () => {
  expect(await deployment.query('select name from kysely_migration order by 1')).toEqual([
    { name: '0001-points' },
    { name: '0002-no-fence-columns' },
  ]);
});

it('one instance reconciles, and finds each balance that differs from its ledger', async () => {
  await deployment.query(
    `insert into accounts select 'user-' || n, 5 from generate_series(100, 349) n`,
  );
  await deployment.query(`insert into ledger_entries (user_id, kind, amount, balance_after)
    select user_id, 'earn', 5, 5 from accounts where user_id like 'user-%' and user_id <> 'user-349'`);
  await deployment.query(`update accounts set balance = 6 where user_id = 'user-199'`);
  // The calls below must fall in one minute. The schedule may have had its tick during the boot.
  await waitFor(() => new Date().getSeconds() < 50, 'the next minute', 15_000);
  const locks = apps[0]!.get(RedisLockService);
  await waitFor(async () => !(await locks.inspect('reconciliation')), 'no run to be going');
  for await (const { key } of locks.list('reconciliation@*')) await locks.forceRelease(key);

  const runs = await Promise.all(apps.map((app) => app.get(ReconciliationJob).run()));
  expect(runs.filter(Boolean)).toEqual([['user-199', 'user-349']]);
  expect(await apps[0]!.get(ReconciliationJob).run()).toBeUndefined();
});

it('a page reads only its own rows, wherever it lies in a long ledger', async () => {
  const db = apps[0]!.get(Database);
  for (const [user, entries] of [
    ['short', 1000],
    ['long', 50_000],
  ]) {
    await deployment.query('insert into accounts values ($1, $2)', user, entries);
    await deployment.query(
      `insert into ledger_entries (user_id, kind, amount, balance_after)
       select $1, 'earn', 1, n from generate_series(1, $2::int) n`,
      user,
      entries,
    );
  }
  await deployment.query('analyze');

  const rowsRead = (user: string, cursor: number) =>
    db.transaction().execute(async (trx) => {
      const counted = sql<{ count: number }>`
        select seq_tup_read + idx_tup_fetch as count
        from pg_stat_xact_user_tables where relname = 'ledger_entries'`;
      const count = async () => (await counted.execute(trx)).rows[0]!.count;
      const before = await count();
      const page = await new LedgerRepository(trx as any).page(user, {
        limit: 100,
        cursor,
      });
      expect(page.entries).toHaveLength(100);
      return (await count()) - before;
    });

  for (const cursor of [0, 25_000, 50_000]) {
    const read = await rowsRead('long', cursor);
    expect(read).toBeGreaterThanOrEqual(100);
    expect(read).toBeLessThan(110);
  }
});
