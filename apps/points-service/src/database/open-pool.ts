import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';

/** With it, PostgreSQL refuses the writes of a holder whose lock has passed to another. */
const driver = fenced(pg);

/** A pool on which no wait outlasts `timeout`, whether PostgreSQL is down, frozen or cut off. */
export function openPool(connectionString: string, timeout: number): pg.Pool {
  // Every bigint in the schema is a safe integer.
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);

  const pool = new driver.Pool({
    connectionString,
    types,
    connectionTimeoutMillis: timeout,
    query_timeout: timeout,
    statement_timeout: timeout,
    // An instance that froze inside a transaction keeps the next holder waiting, but only this long.
    idle_in_transaction_session_timeout: timeout / 2,
  });

  // A broken connection fails its queries and leaves the pool. Unheard, it would also end the process.
  const ignore = (): void => {};
  pool.on('error', ignore);
  pool.on('connect', (client) => client.on('error', ignore));
  return pool;
}
