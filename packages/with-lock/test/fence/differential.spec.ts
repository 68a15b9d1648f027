import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { fenced } from 'nestjs-with-lock/pg';
import newest from 'pg';
import copy from 'pg-copy-streams';
import Cursor from 'pg-cursor';
import QueryStream from 'pg-query-stream';
import { FenceStage, ROUTES } from './support/fence-stage.js';

type Pg = typeof newest;
/** @param note Records something that the app has seen. */
type Form = (client: newest.Client, note: (...seen: unknown[]) => void, pg: Pg) => unknown;

const VERSIONS: [string, Pg][] = [
  ['oldest', createRequire(import.meta.url)('pg-oldest')],
  ['newest', newest],
];

const TOUCH = `UPDATE wallets SET balance = balance + 1 WHERE id < 'c' RETURNING *`;
const SERIES = `SELECT to_char(n, '9') FROM generate_series(1, 5) n`;

const QUERIES: unknown[] = [
  'SELECT * FROM wallets ORDER BY id LIMIT 2',
  TOUCH,
  `SELECT 1 AS one; ${TOUCH}; COMMIT; ${TOUCH}`,
  { text: `${TOUCH}, $1::int8`, values: [1], rowMode: 'array' },
  {
    text: `${TOUCH}, $1::bytea, $2::json, $3::int[]`,
    values: [Buffer.from('S\0\0\0\x04'), { a: 1 }, [1]],
  },
  { text: `${TOUCH}, $1::int`, values: [1], binary: true },
  { text: TOUCH, rows: 1 },
  { text: TOUCH, types: { getTypeParser: () => (value: string) => `<${value}>` } },
  '',
  '-- nothing',
  'SELECT 1 / 0',
  `SELECT '😀'; UPDATE wallets SET nothing = 1`,
  `${TOUCH}; COMMIT; ${TOUCH} !`,
  'UPDATE nowhere SET balance = 1',
  'SELECT nowhere()',
  { text: 'INSERT INTO wallets VALUES ($1, 0)', values: ['a'] },
  { text: `${TOUCH}, $1::text`, values: 'a' },
  { text: `${TOUCH}, $1::int`, values: ['no number'] },
  {},
  `DO $$ BEGIN RAISE NOTICE 'heard'; END $$`,
  `DO $$ BEGIN RAISE 'failed' USING ERRCODE = 'WL002'; END $$`,
  'INSERT INTO late VALUES (1), (1)',
  `SET LOCAL lock_timeout = 7; ${TOUCH}; SHOW lock_timeout; SHOW search_path; SHOW enable_seqscan`,
  `${TOUCH}, current_query()`,
  'VACUUM wallets',
  'COMMIT',
];

const SEQUENCES: string[][] = [
  ['BEGIN', TOUCH, 'SELECT 1 / 0', TOUCH, 'COMMIT'],
  [
    'BEGIN',
    'SAVEPOINT a',
    TOUCH,
    'SELECT 1 / 0',
    'ROLLBACK TO a',
    TOUCH,
    'COMMIT AND CHAIN',
    TOUCH,
    'COMMIT',
  ],
  ['BEGIN', 'NOTIFY somebody', 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', TOUCH, 'COMMIT'],
  [
    'BEGIN',
    `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; ${TOUCH}`,
    'SHOW transaction_isolation',
    'COMMIT',
  ],
  [
    'BEGIN',
    'CREATE TEMP TABLE scratch (n int) ON COMMIT DROP',
    'SET TRANSACTION READ ONLY',
    'INSERT INTO scratch VALUES (1)',
    TOUCH,
    'COMMIT',
  ],
  ['BEGIN READ ONLY', 'SELECT 1', SERIES, TOUCH, 'ROLLBACK'],
  [`BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE; ${SERIES}; COMMIT`, 'ROLLBACK'],
  ['BEGIN', 'DECLARE c CURSOR FOR SELECT 1', 'FETCH c', 'CLOSE c', 'COMMIT'],
];

const FORMS: [string, Form][] = [
  ...QUERIES.map((query): [string, Form] => [
    JSON.stringify(query),
    (client) => client.query(query as string),
  ]),
  ...SEQUENCES.map((texts): [string, Form] => [
    texts.join(' | '),
    async (client, note) => {
      for (const one of texts) await client.query(one).then(note, note);
    },
  ]),
  [
    'a callback',
    (client, note) => new Promise((done) => client.query(TOUCH, (...seen) => done(note(...seen)))),
  ],
  ['no query', (client) => client.query(null as never)],
  [
    'queries that queue',
    (client) => Promise.allSettled([TOUCH, 'SELECT 1 / 0', TOUCH].map((one) => client.query(one))),
  ],
  [
    'values that change after the call',
    (client) => {
      const values = ['before'];
      const result = client.query(`${TOUCH}, $1::text`, values);
      values[0] = 'after';
      return result;
    },
  ],
  [
    'a named statement',
    async (client, note) => {
      const name = `named${Math.random()}`;
      await client.query('BEGIN');
      note(
        await client.query({ name, text: TOUCH }),
        await client.query({ name } as newest.QueryConfig),
      );
      return client.query('COMMIT');
    },
  ],
  [
    "a query's events",
    (client, note, pg) =>
      once(
        client.query(new pg.Query(TOUCH)).on('row', (row) => note(row)),
        'end',
      ),
  ],
  ...[SERIES, TOUCH, 'SELECT 1 / 0', 'SELECT nowhere()'].flatMap((sql): [string, Form][] => [
    [
      `a cursor on ${sql}`,
      async (client, note) => {
        const cursor = client.query(new Cursor(sql));
        note(await cursor.read(1), await cursor.read(1));
        await cursor.close();
      },
    ],
    [
      `a stream of ${sql}`,
      (client) => client.query(new QueryStream(sql, [], { batchSize: 2 })).toArray(),
    ],
    [
      `a cursor on ${sql} that is closed at once`,
      (client) => client.query(new Cursor(sql)).close(),
    ],
    [
      `a stream of ${sql} that is destroyed at once`,
      (client) => once(client.query(new QueryStream(sql)).destroy(), 'close'),
    ],
  ]),
  ...['COPY (VALUES (1), (2)) TO STDOUT', 'COPY nowhere TO STDOUT'].map((sql): [string, Form] => [
    sql,
    (client) => text(client.query(copy.to(sql))),
  ]),
  ...['1\n', 'no number\n', '2\n2\n'].map((rows): [string, Form] => [
    `COPY of ${JSON.stringify(rows)}`,
    (client) => pipeline(Readable.from([rows]), client.query(copy.from('COPY late FROM STDIN'))),
  ]),
];

/** The fields that an app can tell two results or errors apart by. */
function plainly(seen: unknown): unknown {
  if (Array.isArray(seen)) return seen.map(plainly);
  if (typeof seen !== 'object' || seen === null) return seen;
  const { message, code, position, command, rowCount, rows, fields, value, reason } =
    seen as Record<string, never>;
  if (message) return { message, code, position };
  if (fields)
    return {
      command,
      rowCount,
      rows,
      fields: (fields as { name: string }[]).map(({ name }) => name),
    };
  return value || reason ? plainly(value ?? reason) : seen;
}

const stage = new FenceStage();

beforeAll(() =>
  stage.admin.query('CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)'),
);

describe.each(VERSIONS)('on the %s pg', (_, pg) => {
  it.each(ROUTES)('every form of query gives what it gives on plain pg, %s', async (route) => {
    const locks = await stage.app();
    const open = async ({ Client }: Pg) => {
      const client = new Client(stage.url(route));
      await client.connect();
      stage.afterTest(() => client.end());
      return client;
    };
    const [plain, through] = [await open(pg), await open(fenced(pg))];

    async function observe(
      client: newest.Client,
      form: Form,
      around: (run: () => Promise<void>) => Promise<void>,
    ) {
      const record: unknown[] = [];
      const note = (...seen: unknown[]) => void record.push(plainly(seen));
      await stage.admin.query('UPDATE wallets SET balance = 0; DELETE FROM late');
      client.on('notice', note);
      await around(async () => {
        await (async () => form(client, note, pg))().then(note, note);
        note(
          await client
            .query('SELECT sum(balance), (SELECT count(*) FROM late) FROM wallets')
            .catch(plainly),
        );
      });
      client.off('notice', note);
      return record;
    }
    const inTransaction = (client: newest.Client, run: () => Promise<void>) =>
      client
        .query('BEGIN')
        .then(run)
        .finally(() => client.query('ROLLBACK'));
    const locked = (run: () => Promise<void>) => locks.withLock('key', run);

    for (const [name, form] of FORMS) {
      const expected = await observe(plain, form, (run) => run());
      const actual = {
        'outside a lock': await observe(through, form, (run) => run()),
        'as the first statement': await observe(through, form, locked),
        'after a claim': await observe(through, form, (run) =>
          locked(() => through.query('SELECT 1').then(run)),
        ),
      };
      for (const [where, record] of Object.entries(actual))
        expect([name, where, record]).toEqual([name, where, expected]);
      // Inside another transaction, no check could come before this one, so it is refused.
      if (name.includes('DEFERRABLE')) continue;
      expect([
        name,
        await observe(through, form, (run) => inTransaction(through, () => locked(run))),
      ]).toEqual([name, await observe(plain, form, (run) => inTransaction(plain, run))]);
    }
  });
});
