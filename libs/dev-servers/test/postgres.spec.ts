import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import pg from 'pg';
import { type PostgresServer, startPostgres, waitFor } from '../src/index.js';

async function query(connectionString: string, sql: string) {
  // Not a pool, whose end() resolves before its socket has closed, so that a halt can still reach it.
  const client = new pg.Client(connectionString);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

describe('a PostgreSQL server', () => {
  let postgres: PostgresServer;

  beforeAll(async () => void (postgres = await startPostgres()), 60_000);
  afterAll(() => postgres.stop());

  it('keeps its data and its address while it is halted', async () => {
    await query(postgres.url, 'CREATE TABLE kept AS SELECT 7 AS value');

    await postgres.halt();
    await expect(query(postgres.url, 'SELECT 1')).rejects.toThrow(/ECONNREFUSED/);
    await postgres.resume();

    expect(await query(postgres.url, 'SELECT * FROM kept')).toEqual([{ value: 7 }]);
  });

  it('lets a client that is slow to leave do so before it stops', async () => {
    const other = await startPostgres();
    const errors: Error[] = [];
    const client = new pg.Client(other.url).on('error', (error) => errors.push(error));
    await client.connect();

    const stopped = other.stop();
    const isRefused = () => query(other.url, 'SELECT 1').then(() => false, Boolean);
    await waitFor(isRefused, 'the shutdown to begin');
    await client.query('SELECT 1');
    await client.end();
    await stopped;

    expect(errors).toEqual([]);
  });

  it('refuses a wrong password', async () => {
    const url = new URL(postgres.url);
    url.password = 'wrong';
    await expect(query(url.href, 'SELECT 1')).rejects.toThrow(/password authentication failed/);
  });
});
