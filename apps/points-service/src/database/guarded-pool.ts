import { HttpStatus } from '@nestjs/common';
import { metrics } from '@opentelemetry/api';
import type { PostgresPool, PostgresPoolClient } from 'kysely';
import { LockLostError } from 'nestjs-with-lock';
import pg from 'pg';
import { ApiError } from '../http/errors.js';
import type { Settings } from '../settings/settings.js';
import { Heartbeat } from './heartbeat.js';
import { openPool } from './open-pool.js';

/** SQLSTATEs: connection lost, out of resources, shut down or timed out, read-only, idle too long. */
const OUTAGE = /^(08|53|57|25006|25P03)/;

export class DatabaseUnavailableError extends ApiError {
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
  private readonly refusals = metrics.getMeter('points').createCounter('points.fence.refusals', {
    description: 'Statements that PostgreSQL refused, because their lock had passed to another',
  });

  constructor({ databaseUrl, databaseTimeout }: Settings) {
    this.pool = openPool(databaseUrl, databaseTimeout);
    // The shorter timeout lets it know before the first stuck holder hands its lock on.
    this.heartbeat = new Heartbeat(openPool(databaseUrl, databaseTimeout / 2));
    // An alert on the first refusal needs a series that starts at zero.
    this.refusals.add(0);
  }

  assertAvailable(): void {
    if (this.heartbeat.failure) throw new DatabaseUnavailableError(this.heartbeat.failure);
  }

  async connect(): Promise<PostgresPoolClient> {
    this.assertAvailable();
    try {
      return guard(await this.pool.connect(), () => this.refusals.add(1));
    } catch (error) {
      throw new DatabaseUnavailableError(error);
    }
  }

  async end(): Promise<void> {
    await Promise.all([this.pool.end(), this.heartbeat.stop()]);
  }
}

/** After an outage the connection is closed, which also rolls back, and is never used again. */
function guard(client: pg.PoolClient, onRefusal: () => void): PostgresPoolClient {
  let outage: DatabaseUnavailableError | undefined;

  async function query(text: string, values: unknown[]): Promise<pg.QueryResult> {
    if (outage) throw outage;
    try {
      return await client.query(text, values);
    } catch (error) {
      if (error instanceof LockLostError) {
        onRefusal();
        throw error;
      }
      if (error instanceof pg.DatabaseError && !OUTAGE.test(error.code ?? '')) throw error;
      outage = new DatabaseUnavailableError(error);
      throw outage;
    }
  }

  // Kysely's type has a second overload, for cursors, which this service does not use.
  return { query, release: () => client.release(outage) } as unknown as PostgresPoolClient;
}
