import type { Stake } from '../stake.js';
import type { Line, Statement } from './line.js';

// The fence's statements on its own table. The checks on the app's connections are in checks/.

export interface Bid {
  readonly stake: Stake;
  /** The token of a holder with a higher fence, whom Redis has shown to be the earlier one. */
  readonly over?: string | undefined;
}

/** A key's row, as it is now. */
export interface Sighting {
  readonly token: string;
  readonly fence: number;
  /** A transaction that has passed a check on it is still open. */
  readonly isLocked: boolean;
}

/** How long a row outlasts its holder's `ttl`. Until then no sweep takes it. */
export const ROW_LIFETIME = 60_000;
/** How long a batch waits for a locked row. It covers a commit that is already on its way. */
const LOCK_TIMEOUT = '10ms';

const RAISE: Statement = {
  name: 'with_lock_claim',
  sql: (table) => `INSERT INTO ${table} AS held (key, holder, fence, expires_at)
    SELECT key, holder, fence, now() + lifetime * interval '1 ms'
    FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::float8[]) AS bid (key, holder, fence, lifetime)
    WHERE set_config('lock_timeout', '${LOCK_TIMEOUT}', true) IS NOT NULL
    ON CONFLICT (key) DO UPDATE
    SET holder = excluded.holder, fence = excluded.fence, expires_at = excluded.expires_at
    WHERE held.fence <= excluded.fence OR held.holder = ANY ($5::uuid[])
    RETURNING holder::text`,
};

const LOOK: Statement = {
  sql: (table) => `SELECT replace(key::text, '-', ''), holder::text, fence::text,
      (SELECT 'free'::text FROM ${table} WHERE key = seen.key FOR UPDATE SKIP LOCKED)
    FROM ${table} AS seen WHERE key = ANY ($1::uuid[])`,
};

/** Not a join, which reads the whole table whenever the planner takes that for empty. */
const REMOVE: Statement = {
  sql: (table) => `DELETE FROM ${table} WHERE key = ANY (ARRAY(
    SELECT key FROM ${table} WHERE key = ANY ($1::uuid[]) AND holder = ANY ($2::uuid[])
    FOR UPDATE SKIP LOCKED))`,
};

/** The holder's own row can't be touched: that would wait for its transactions, or fail them. */
const PROLONG: Statement = {
  sql: (table) => `INSERT INTO ${table} (key, holder, fence, expires_at)
    SELECT holder, holder, 0, now() + lifetime * interval '1 ms'
    FROM unnest($1::uuid[], $2::float8[]) AS own (holder, lifetime)
    ON CONFLICT (key) DO UPDATE SET expires_at = excluded.expires_at`,
};

/** Writes each stake into its row, unless that has a higher fence. Gives the tokens that got there. */
export async function raise(line: Line, bids: readonly Bid[]): Promise<Set<unknown>> {
  // One statement can't write a row twice.
  const highest = new Map<string, Stake>();
  const passed: string[] = [];
  for (const { stake, over } of bids) {
    if (stake.fence >= (highest.get(stake.row)?.fence ?? 0)) highest.set(stake.row, stake);
    if (over) passed.push(over);
  }
  // In the order of the rows, so that two batches can't deadlock.
  const stakes = [...highest.values()].sort((one, other) => (one.row < other.row ? -1 : 1));
  const rows = await line.run(RAISE, [
    arrayOf(stakes, ({ row }) => row),
    arrayOf(stakes, ({ token }) => token),
    arrayOf(stakes, ({ fence }) => fence),
    arrayOf(stakes, lifetimeOf),
    `{${passed.join()}}`,
  ]);
  return new Set(rows.map(([token]) => token));
}

/** Never waits for a row. */
export async function look(line: Line, stakes: readonly Stake[]): Promise<Map<unknown, Sighting>> {
  const rows = await line.run(LOOK, [arrayOf(stakes, ({ row }) => row)]);
  return new Map(
    rows.map(([row, token, fence, free]) => [
      row,
      { token: String(token), fence: Number(fence), isLocked: free === null },
    ]),
  );
}

/** Leaves a row that has passed to another holder, or is about to. */
export function remove(line: Line, stakes: readonly Stake[]): Promise<unknown> {
  return line.run(REMOVE, [
    arrayOf(stakes, ({ row }) => row),
    arrayOf(stakes, ({ token }) => token),
  ]);
}

/** Keeps the sweep away from long holders, with a second row for each. */
export function prolong(line: Line, stakes: readonly Stake[]): Promise<unknown> {
  return line.run(PROLONG, [arrayOf(stakes, ({ token }) => token), arrayOf(stakes, lifetimeOf)]);
}

/** Removes what dead processes have left. */
export function sweepSql(table: string): string {
  return `DELETE FROM ${table} WHERE key = ANY (ARRAY(
    SELECT key FROM ${table} AS old WHERE expires_at < now()
      AND NOT EXISTS (SELECT FROM ${table} WHERE key = old.holder AND expires_at >= now())
    FOR UPDATE SKIP LOCKED))`;
}

/** A year is as good as for ever, and fits an interval. */
function lifetimeOf({ ttl }: Stake): number {
  return Math.min(ttl, 365 * 86_400_000) + ROW_LIFETIME;
}

/** The items are numbers and hex digits, which need no quotes. */
function arrayOf(stakes: readonly Stake[], field: (stake: Stake) => string | number): string {
  return `{${stakes.map(field).join()}}`;
}
