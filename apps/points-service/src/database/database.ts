import type { OnApplicationShutdown } from '@nestjs/common';
import { CamelCasePlugin, Kysely, PostgresDialect, sql } from 'kysely';
import type { GuardedPool } from './guarded-pool.js';
import type { Tables } from './tables.js';

export class Database extends Kysely<Tables> implements OnApplicationShutdown {
  constructor(private readonly pool: GuardedPool) {
    super({ dialect: new PostgresDialect({ pool }), plugins: [new CamelCasePlugin()] });
  }

  /** Throws if PostgreSQL is known to be away. It does not ask. */
  assertAvailable(): void {
    this.pool.assertAvailable();
  }

  async ping(): Promise<void> {
    await sql`select 1`.execute(this);
  }

  /** The last shutdown hook: by now the lock's holders and the open requests have ended. */
  onApplicationShutdown(): Promise<void> {
    return this.pool.end();
  }
}
