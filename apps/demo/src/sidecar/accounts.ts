import type { Pool, PoolClient } from 'pg';

// The points service's accounts and ledger, in plain SQL.

export async function balanceOf(db: Pool | PoolClient, userId: string): Promise<number> {
  const { rows } = await db.query('select balance from accounts where user_id = $1', [userId]);
  return Number(rows[0].balance);
}

/** Writes the entry and the balance that follows from `balance`. */
export async function post(
  db: Pool | PoolClient,
  { userId, kind, amount }: { userId: string; kind: string; amount: number },
  balance: number,
): Promise<object> {
  const balanceAfter = balance + amount;
  await db.query('update accounts set balance = $2 where user_id = $1', [userId, balanceAfter]);
  await db.query(
    'insert into ledger_entries (user_id, kind, amount, balance_after) values ($1, $2, $3, $4)',
    [userId, kind, amount, balanceAfter],
  );
  return { amount, balanceAfter };
}
