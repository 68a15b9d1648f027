import type { NodeProcess, PostgresServer } from '@app/dev-servers';
import type pg from 'pg';
import type { Stage } from '../../nest/support/stage.js';

/** What the suites of orms.spec.ts share. Each test begins with the wallet `w`, which is empty. */
export interface Bank {
  readonly stage: Stage;
  readonly postgres: PostgresServer;
  readonly outsider: pg.Pool;
  readonly committed: () => Promise<number>;
  /** The process of teller.main.ts. */
  readonly other: () => NodeProcess;
}
