import type { OnApplicationShutdown } from '@nestjs/common';
import { CamelCasePlugin, Kysely, PostgresDialect, type PostgresPool } from 'kysely';
import type { Tables } from './tables.js';

export class Database extends Kysely<Tables> implements OnApplicationShutdown {
  constructor(private readonly pool: PostgresPool) {
    super({ dialect: new PostgresDialect({ pool }), plugins: [new CamelCasePlugin()] });
  }

  /** The last shutdown hook: by now the lock's holders and the open requests have ended. */
  onApplicationShutdown(): Promise<void> {
    return this.pool.end();
  }
}
