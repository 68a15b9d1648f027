import type pg from 'pg';
import type { FenceSite } from '../harness/fence-site.js';

/** Reads an account and writes it, under its lock. */
type Deposit = (site: FenceSite, id: number) => Promise<void>;

const UNFENCED = { fenced: false };

export const DEPOSITS = {
  'no fence': ({ locks, plain }, id) =>
    locks.withLock(`account:${id}`, () => addOne(plain, id), UNFENCED),

  'fenced(pg)': ({ locks, fenced }, id) =>
    locks.withLock(`account:${id}`, () => addOne(fenced, id)),

  released: ({ released: { locks, fenced } }, id) =>
    locks.withLock(`account:${id}`, () => addOne(fenced, id)),

  /** It claims the row as it reads, and writes in a short transaction if the claim still stands. */
  'by hand': ({ locks, plain }, id) =>
    locks.withLock(
      `account:${id}`,
      async ({ fence }) => {
        const balance = await claim(plain, id, fence);
        const client = await plain.connect();
        try {
          await client.query('BEGIN');
          await writeIfClaimed(client, id, fence, balance + 1);
          await client.query('COMMIT');
        } finally {
          client.release();
        }
      },
      UNFENCED,
    ),

  /** The least that a fence by hand can do. It suits work that writes just one row. */
  'by hand, with no transaction': ({ locks, plain }, id) =>
    locks.withLock(
      `account:${id}`,
      async ({ fence }) => writeIfClaimed(plain, id, fence, (await claim(plain, id, fence)) + 1),
      UNFENCED,
    ),
} satisfies Record<string, Deposit>;

export type DepositName = keyof typeof DEPOSITS;

async function addOne(pool: pg.Pool, id: number): Promise<void> {
  const { rows } = await pool.query('SELECT balance FROM accounts WHERE id = $1', [id]);
  await pool.query('UPDATE accounts SET balance = $2 WHERE id = $1', [id, rows[0].balance + 1]);
}

async function claim(pool: pg.Pool, id: number, fence: number): Promise<number> {
  const { rows } = await pool.query(
    `INSERT INTO accounts (id, fence) VALUES ($1, $2)
      ON CONFLICT (id) DO UPDATE SET fence = $2 WHERE accounts.fence <= $2 RETURNING balance`,
    [id, fence],
  );
  return rows[0].balance;
}

async function writeIfClaimed(
  db: pg.Pool | pg.PoolClient,
  id: number,
  fence: number,
  balance: number,
): Promise<void> {
  const { rowCount } = await db.query(
    'UPDATE accounts SET balance = $3 WHERE id = $1 AND fence = $2',
    [id, fence, balance],
  );
  if (rowCount !== 1) throw new Error('A fence by hand refused a write');
}
