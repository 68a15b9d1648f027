import { ignore } from '../../ignore.js';
import type { PgClient } from '../pg-shapes.js';
import type { Stake } from '../stake.js';
import type { Line } from './line.js';
import { OwnConnection } from './own-connection.js';
import { prolong, remove, ROW_LIFETIME, sweepSql } from './rows.js';

const PERIOD = 1000;
const PROLONG_AFTER = ROW_LIFETIME / 3;
const SWEEP_PERIOD = 60_000;
const SWEEP_TIMEOUT = 60_000;
/** Autovacuum comes once a minute at best, and by then a busy app has left many more dead rows. */
const SWEEP_AFTER_ROWS = 50_000;
/** Claims wait behind each such statement, so it is kept short. */
const ROWS_AT_ONCE = 500;

/** Keeps the table small: removes this process's old rows, and now and then those of dead processes. */
export class Upkeep {
  /** The latest stake that this process has put in each row, and when it was last written. */
  private readonly own = new Map<string, { readonly stake: Stake; writtenAt: number }>();
  private timer: NodeJS.Timeout | undefined;
  private sweptAt = -Infinity;
  private removedSinceSweep = 0;
  private sweeper: OwnConnection | undefined;

  /** @param onQuiet Called after each round that leaves no row of this process. */
  constructor(
    private readonly line: Line,
    private readonly newClient: () => PgClient,
    private readonly onQuiet: () => void,
  ) {}

  add(stake: Stake): void {
    this.own.set(stake.row, { stake, writtenAt: performance.now() });
    this.start();
  }

  start(): void {
    this.timer ??= setTimeout(() => void this.round(), PERIOD).unref();
  }

  /** For when the app has closed its last connection. Never rejects. */
  async windDown(): Promise<void> {
    this.sweeper?.destroy();
    await this.removeOld().catch(ignore);
  }

  /** No round follows. Rows that are left fall to another process's sweep. */
  stop(): void {
    this.own.clear();
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private async round(): Promise<void> {
    const now = performance.now();
    const isSweepDue =
      now - this.sweptAt >= SWEEP_PERIOD || this.removedSinceSweep >= SWEEP_AFTER_ROWS;
    if (isSweepDue && this.own.size > 0) this.sweep(now).catch(ignore);
    // What fails here is tried again in the next round, or left to the sweep.
    await this.prolongLong(now).catch(ignore);
    await this.removeOld().catch(ignore);
    this.timer = undefined;
    if (this.own.size > 0) this.start();
    else this.onQuiet();
  }

  private async removeOld(): Promise<void> {
    const old = [...this.own.values()].flatMap(({ stake }) => (stake.retire() ? stake : []));
    for (const { row } of old) this.own.delete(row);
    this.removedSinceSweep += old.length;
    while (old.length > 0) await remove(this.line, old.splice(0, ROWS_AT_ONCE));
  }

  private async prolongLong(now: number): Promise<void> {
    const due = [...this.own.values()].filter(({ writtenAt }) => now - writtenAt >= PROLONG_AFTER);
    while (due.length > 0) {
      const some = due.splice(0, ROWS_AT_ONCE);
      await prolong(
        this.line,
        some.map(({ stake }) => stake),
      );
      for (const entry of some) entry.writtenAt = now;
    }
  }

  /** On a connection of its own, since a table that has grown makes it slow. */
  private async sweep(now: number): Promise<void> {
    const table = this.line.findings?.table;
    if (this.sweeper || table === undefined) return;
    const needsVacuum = this.removedSinceSweep >= SWEEP_AFTER_ROWS;
    this.sweptAt = now;
    if (needsVacuum) this.removedSinceSweep = 0;
    const sweeper = (this.sweeper = new OwnConnection(this.newClient(), SWEEP_TIMEOUT));
    try {
      await sweeper.connect();
      await sweeper.queryReadCommitted(sweepSql(table));
      // Cutting the file short would lock the table. A role that does not own it gets a warning.
      if (needsVacuum) await sweeper.query(`VACUUM (SKIP_LOCKED, TRUNCATE false) ${table}`);
    } finally {
      await sweeper.close();
      this.sweeper = undefined;
    }
  }
}
