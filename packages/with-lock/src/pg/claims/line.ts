import { ignore } from '../../ignore.js';
import type { PgClient, PgError } from '../pg-shapes.js';
import type { TableName } from '../table.js';
import { OwnConnection } from './own-connection.js';
import type { Row } from './own-query.js';
import type { Findings } from './set-up.js';
import { setUp } from './set-up.js';

export interface Statement {
  /** One that has a name is planned once for each connection, where no pooler forbids that. */
  readonly name?: string;
  sql(table: string): string;
}

const ANSWER_TIMEOUT = 5000;
/** `lock_not_available` and `deadlock_detected`. */
const CONTENTION = new Set<string | undefined>(['55P03', '40P01']);

/** Runs the fence's own statements in turn on one connection, which it opens and replaces as needed. */
export class Line {
  /** Those of the latest connection. */
  findings: Findings | undefined = undefined;
  private open: { readonly connection: OwnConnection; readonly findings: Findings } | undefined;
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly newClient: () => PgClient,
    private readonly table: TableName,
  ) {}

  /** Whether the server took no writes when it was last asked. */
  get isReadOnly(): boolean {
    return this.findings !== undefined && this.findings.table === undefined;
  }

  /** Gives no rows if the server is read-only, or if it gave up waiting for a row. */
  run(statement: Statement, values: string[]): Promise<Row[]> {
    return this.inTurn(async () => {
      if (this.open?.connection.isBroken) this.open = undefined;
      const { connection, findings } = (this.open ??= await this.connect());
      if (findings.table === undefined) return [];
      const sql = statement.sql(findings.table);
      try {
        const answer = findings.isReadCommitted
          ? connection.query(sql, values, findings.isDirect ? statement.name : undefined)
          : connection.queryReadCommitted(sql, values);
        return await answer.catch(unlessContention);
      } catch (error) {
        // The next connection looks anew at the table, the role's rights and the kind of server.
        connection.destroy();
        throw error;
      }
    });
  }

  /** Replaces the connection, and so the findings. */
  reconnect(): void {
    void this.close();
    this.inTurn(async () => (this.open = await this.connect())).catch(ignore);
  }

  /** Closes the connection after what has been asked so far. A later statement opens another. */
  close(): Promise<void> {
    return this.inTurn(async () => {
      await this.open?.connection.close();
      this.open = undefined;
    });
  }

  private async connect(): Promise<NonNullable<Line['open']>> {
    const connection = new OwnConnection(this.newClient(), ANSWER_TIMEOUT);
    try {
      await connection.connect();
      return { connection, findings: (this.findings = await setUp(connection, this.table)) };
    } catch (error) {
      connection.destroy();
      throw error;
    }
  }

  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    return (this.last = this.last.then(job, job)) as Promise<T>;
  }
}

function unlessContention(error: PgError): Row[] {
  if (CONTENTION.has(error.code)) return [];
  throw error;
}
