import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import type { Pool } from 'pg';

const INTERVAL = 250;

/** Knows whether PostgreSQL answers, by asking it over a pool that requests cannot crowd. */
export class Heartbeat {
  private readonly logger = new Logger('Database');
  private latestFailure: Error | undefined;

  constructor(private readonly pool: Pool) {
    void this.beatUntilStopped();
  }

  /** Why the latest beat failed, if it did. */
  get failure(): Error | undefined {
    return this.latestFailure;
  }

  stop(): Promise<void> {
    return this.pool.end();
  }

  private async beatUntilStopped(): Promise<void> {
    while (!this.pool.ending) {
      await this.pool.query('select 1').then(
        () => this.markUp(),
        (error: Error) => this.markDown(error),
      );
      await sleep(INTERVAL, undefined, { ref: false });
    }
  }

  private markUp(): void {
    if (this.latestFailure) this.logger.log('PostgreSQL is back');
    this.latestFailure = undefined;
  }

  private markDown(error: Error): void {
    if (!this.latestFailure) this.logger.error(`PostgreSQL is unavailable: ${error.message}`);
    this.latestFailure = error;
  }
}
