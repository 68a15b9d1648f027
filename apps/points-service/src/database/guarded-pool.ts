import { HttpStatus } from '@nestjs/common';
import type { PostgresPool, PostgresPoolClient } from 'kysely';
import pg from 'pg';
import { ApiError } from '../http/errors.js';
import type { Settings } from '../settings/settings.js';
import { Heartbeat } from './heartbeat.js';
import { openPool } from './open-pool.js';

/** SQLSTATEs: connection lost, out of resources, shut down or timed out, read-only, idle too long. */
const OUTAGE = /^(08|53|57|25006|25P03)/;

class DatabaseUnavailableError extends ApiError {
  constructor(cause: unknown) {
    const message = 'The database is unavailable. Repeat a write with the same Idempotency-Key';
    super(HttpStatus.SERVICE_UNAVAILABLE, 'DATABASE_UNAVAILABLE', message, cause);
  }
}

/**
 * Turns an outage into a 503. Once the heartbeat has failed it does so at once: otherwise each
 * holder of a lock would sit out a timeout of its own, and those queued behind it would get 409s.
 */
export class GuardedPool implements PostgresPool {
  private readonly pool: pg.Pool;
  private readonly heartbeat: Heartbeat;

  constructor({ databaseUrl, databaseTimeout }: Settings) {
    this.pool = openPool(databaseUrl, databaseTimeout);
    // The shorter timeout lets it know before the first stuck holder hands its lock on.
    this.heartbeat = new Heartbeat(openPool(databaseUrl, databaseTimeout / 2));
  }

  async connect(): Promise<PostgresPoolClient> {
    if (this.heartbeat.failure) throw new DatabaseUnavailableError(this.heartbeat.failure);
    try {
      return guard(await this.pool.connect());
    } catch (error) {
      throw new DatabaseUnavailableError(error);
    }
  }

  async end(): Promise<void> {
    await Promise.all([this.pool.end(), this.heartbeat.stop()]);
  }
}

/** After an outage the connection is closed, which also rolls back, and is never used again. */
function guard(client: pg.PoolClient): PostgresPoolClient {
  let outage: DatabaseUnavailableError | undefined;

  async function query(text: string, values: unknown[]): Promise<pg.QueryResult> {
    if (outage) throw outage;
    try {
      return await client.query(text, values);
    } catch (error) {
      if (error instanceof pg.DatabaseError && !OUTAGE.test(error.code ?? '')) throw error;
      outage = new DatabaseUnavailableError(error);
      throw outage;
    }
  }

  // Kysely's type has a second overload, for cursors, which this service does not use.
  return { query, release: () => client.release(outage) } as unknown as PostgresPoolClient;
}
