import { LockLostError } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import type { PerKey } from '../history/events.js';
import type { Briefing } from './protocol.js';
import type { Job } from './workload.js';

const READ = 'SELECT key, value FROM counters WHERE key = ANY ($1)';
const WRITE = `UPDATE counters SET value = given.value
  FROM unnest($1::text[], $2::integer[]) AS given (key, value) WHERE counters.key = given.key`;

/** The copy of the counters in PostgreSQL. Its statements know nothing of the lock. */
export class FencedCopy {
  private readonly pool: pg.Pool;

  constructor({ settings, databaseUrl }: Briefing) {
    const { Pool } = settings.plainPg ? pg : fenced(pg);
    this.pool = new Pool({ connectionString: databaseUrl });
  }

  /**
   * Reads the job's counters, awaits `between`, and writes them plus one. Gives what PostgreSQL has
   * acknowledged, or nothing if the fence refused a statement, which can be before `between`.
   */
  async increment(job: Job, between: () => Promise<void>): Promise<PerKey | undefined> {
    const steps = async (database: pg.Pool | pg.PoolClient): Promise<PerKey> => {
      const { rows } = await database.query<{ key: string; value: number }>(READ, [job.keys]);
      await between();
      const raised = Object.fromEntries(rows.map(({ key, value }) => [key, value + 1]));
      await database.query(WRITE, [Object.keys(raised), Object.values(raised)]);
      return raised;
    };
    try {
      return await (job.inTransaction ? this.transaction(steps) : steps(this.pool));
    } catch (error) {
      if (error instanceof LockLostError) return undefined;
      throw error;
    }
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  private async transaction<T>(steps: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await this.pool.connect();
    try {
      await client.query('BEGIN');
      const result = await steps(client);
      await client.query('COMMIT');
      return result;
    } catch (error) {
      await client.query('ROLLBACK');
      throw error;
    } finally {
      client.release();
    }
  }
}
