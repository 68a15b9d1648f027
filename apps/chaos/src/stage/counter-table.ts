import pg from 'pg';
import type { PerKey } from '../history/events.js';

// The fenced copy of the counters, as the run sees it before and after the work.

export async function createCounters(url: string, keys: readonly string[]): Promise<void> {
  await query(url, 'CREATE TABLE counters (key text PRIMARY KEY, value integer NOT NULL)');
  await query(url, 'INSERT INTO counters SELECT unnest($1::text[]), 0', [keys]);
}

export async function readCounters(url: string): Promise<PerKey> {
  return Object.fromEntries(await query(url, 'SELECT key, value FROM counters'));
}

async function query(url: string, text: string, values?: unknown[]): Promise<[string, number][]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query<[string, number]>({ text, values, rowMode: 'array' })).rows;
  } finally {
    await client.end();
  }
}
