import { randomUUID } from 'node:crypto';
import type { Reply, Sql } from '../wire/wire.js';
import { ROW_LIFETIME, ROWS_IN_A_SWEEP } from './functions.js';

/** A sweep looks at four rows for each claim, so expired rows stay a small part of the table. */
const CLAIMS_FOR_A_SWEEP = ROWS_IN_A_SWEEP / 4;
const FIRST_KEY = '0'.repeat(32);

/** The fence's table in one database, as all connections of this process know it. */
export class FenceTable {
  private static readonly byId = new Map<string, FenceTable>();
  /** Once it is set, each connection inspects its database again. */
  isOutdated = false;
  private claimsSinceSweep = CLAIMS_FOR_A_SWEEP;
  private sweptAt = 0;
  /** Where the next sweep begins. It starts at random, so that short-lived processes cover the table. */
  private sweptUpTo: string = randomUUID();

  /** @param id It is the same by whichever address and role the table is reached. */
  private constructor(
    readonly id: string,
    private readonly sweepSql: string,
  ) {}

  static of(id: string, sweepSql: string): FenceTable {
    let table = FenceTable.byId.get(id);
    if (!table) FenceTable.byId.set(id, (table = new FenceTable(id, sweepSql)));
    return table;
  }

  outdate(): void {
    if (!this.isOutdated) FenceTable.byId.delete(this.id);
    this.isOutdated = true;
  }

  countClaims(keys: number): void {
    this.claimsSinceSweep += keys;
  }

  /** Removes some expired rows, if that is due. Whatever fails is left to the next sweep. */
  sweep(run: (statements: Sql[]) => Promise<Reply>): Promise<void> | undefined {
    const { claimsSinceSweep: claims } = this;
    const isOverdue = claims > 0 && performance.now() - this.sweptAt > ROW_LIFETIME;
    if (claims < CLAIMS_FOR_A_SWEEP && !isOverdue) return undefined;
    // A list may have claimed more keys than one sweep makes up for.
    const sweeps = Math.max(Math.floor(claims / CLAIMS_FOR_A_SWEEP), 1);
    this.claimsSinceSweep = 0;
    this.sweptAt = performance.now();
    return this.sweepOn(run, sweeps);
  }

  private async sweepOn(run: (statements: Sql[]) => Promise<Reply>, sweeps: number): Promise<void> {
    while (sweeps-- > 0) {
      const { results } = await run([{ text: this.sweepSql, values: [this.sweptUpTo] }]);
      const [removed, last = FIRST_KEY] = results[0]?.split(' ') ?? [];
      this.sweptUpTo = last;
      // Most of these rows had expired, as after a burst. So sweep again after the next query.
      if (Number(removed) > ROWS_IN_A_SWEEP / 2) this.countClaims(CLAIMS_FOR_A_SWEEP);
    }
  }
}
