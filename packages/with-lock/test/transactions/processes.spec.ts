import type { NodeProcess } from '@app/dev-servers';
import { fetchAnew, startNodeProcess, startPostgres, startRedis } from '@app/dev-servers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import pg from 'pg';
import { bundle } from '../support/bundle.js';
import { RESET_WALLET } from './support/wallet.js';

const [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
const database = new pg.Pool({ connectionString: postgres.url });

afterAll(async () => {
  await database.end();
  await Promise.all([redis.stop(), postgres.stop()]);
});

describe.each([
  ['@nestjs-cls/transactional', 'cls'],
  ['typeorm-transactional, whose DataSource is no provider', 'typeorm'],
  ['typeorm-transactional inside a bundle', 'bundled'],
])('two processes with %s', (_, SETUP) => {
  let banks: NodeProcess[] = [];
  let urls: string[];

  beforeAll(async () => {
    const inlined = SETUP === 'bundled' ? ['typeorm-transactional'] : [];
    const entry = await bundle('transactions/support/bank.main', { inlined });
    const env = { SETUP, REDIS_URL: redis.url, DATABASE_URL: postgres.url };
    banks = [startNodeProcess(entry, { env }), startNodeProcess(entry, { env })];
    const lines = await Promise.all(banks.map((bank) => bank.waitForOutput(/listening on (\S+)/)));
    urls = lines.map(([, url]) => url!);
  }, 60_000);
  afterAll(() => Promise.all(banks.map((bank) => bank.stop('SIGKILL'))));

  it.each([
    ['a caller', 'caller'],
    ['an interceptor', 'interceptor'],
    ['hand, inside locks.scope', 'hand'],
  ])('count all of 50 credits in transactions opened by %s', async (_, route) => {
    await database.query(RESET_WALLET);
    const statuses = Array.from({ length: 50 }, async (_, index) => {
      return (await fetchAnew(`${urls[index % 2]}/${route}`, { method: 'POST' })).status;
    });
    expect(await Promise.all(statuses)).toEqual(Array(50).fill(201));
    expect((await database.query('select balance from wallet')).rows).toEqual([{ balance: 50 }]);
  });
});
