import { Kysely, Migrator, PostgresDialect } from 'kysely';
import pg from 'pg';
import type { Settings } from '../settings/settings.js';
import * as points from './migrations/0001-points.js';
import * as noFenceColumns from './migrations/0002-no-fence-columns.js';

const migrations = { '0001-points': points, '0002-no-fence-columns': noFenceColumns };

/**
 * Instances that boot together take turns, under the migrator's advisory lock. It has a connection
 * of its own, because a migration may take longer than a request's statement is allowed to.
 */
export async function migrate({ databaseUrl, databaseTimeout }: Settings): Promise<void> {
  const pool = new pg.Pool({
    connectionString: databaseUrl,
    connectionTimeoutMillis: databaseTimeout,
  });
  await using db = new Kysely({ dialect: new PostgresDialect({ pool }) });
  const migrator = new Migrator({ db, provider: { getMigrations: async () => migrations } });
  const { error } = await migrator.migrateToLatest();
  if (error) throw new Error('Could not migrate the database at DATABASE_URL', { cause: error });
}
