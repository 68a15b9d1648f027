import { ignore } from '../../ignore.js';
import type { PgClient, PgError } from '../pg-shapes.js';
import type { TableName } from '../table.js';
import { OwnConnection } from './own-connection.js';
import type { Row } from './own-query.js';
import { setUp, type Findings } from './set-up.js';

export interface Statement {
  /** One that has a name is planned once for each connection, where no pooler forbids that. */
  readonly name?: string;
  sql(table: string): string;
}

interface Opened {
  readonly connection: OwnConnection;
  readonly findings: Findings;
}

const ANSWER_TIMEOUT = 5000;
const SUSPECT_AFTER = 1000;
/** `lock_not_available` and `deadlock_detected`. */
const CONTENTION = new Set<string | undefined>(['55P03', '40P01']);

/** Runs the fence's own statements one by one on one connection, which it opens and replaces as needed. */
export class Line {
  /** Those of the latest connection. */
  findings: Findings | undefined = undefined;
  private open: Opened | undefined = undefined;
  /** When the statement that is under way was begun. */
  private askedAt: number | undefined = undefined;
  /** That of the latest statement. */
  private failure: { readonly error: PgError; readonly at: number } | undefined = undefined;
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
    return this.enqueue(async () => {
      this.askedAt = performance.now();
      try {
        if (this.open?.connection.isBroken) this.open = undefined;
        const rows = await ask((this.open ??= await this.connect()), statement, values);
        this.failure = undefined;
        return rows;
      } catch (error) {
        // The next connection looks anew at the table, the role's rights and the kind of server.
        this.open?.connection.destroy();
        this.failure = { error: error as PgError, at: performance.now() };
        throw error;
      } finally {
        this.askedAt = undefined;
      }
    });
  }

  /** Why the server seems unable to answer right now, if it does. */
  outage(): PgError | undefined {
    const { failure, askedAt } = this;
    const now = performance.now();
    if (failure && now - failure.at < ANSWER_TIMEOUT) return failure.error;
    const silence = now - (askedAt ?? now);
    return silence > SUSPECT_AFTER
      ? new Error(`No answer has come for ${Math.round(silence)} ms`)
      : undefined;
  }

  /** Replaces the connection, and so the findings. */
  reconnect(): void {
    void this.close();
    this.enqueue(async () => (this.open = await this.connect())).catch(ignore);
  }

  /** Closes the connection after what has been asked so far. A later statement opens another. */
  close(): Promise<void> {
    return this.enqueue(async () => {
      await this.open?.connection.close();
      this.open = undefined;
    });
  }

  private async connect(): Promise<Opened> {
    const connection = new OwnConnection(this.newClient(), ANSWER_TIMEOUT);
    try {
      await connection.connect();
      return { connection, findings: (this.findings = await setUp(connection, this.table)) };
    } catch (error) {
      connection.destroy();
      throw error;
    }
  }

  private enqueue<T>(job: () => Promise<T>): Promise<T> {
    return (this.last = this.last.then(job, job)) as Promise<T>;
  }
}

function ask(
  { connection, findings }: Opened,
  statement: Statement,
  values: string[],
): Row[] | Promise<Row[]> {
  if (findings.table === undefined) return [];
  const sql = statement.sql(findings.table);
  const answer = findings.isReadCommitted
    ? connection.query(sql, values, findings.isDirect ? statement.name : undefined)
    : connection.queryReadCommitted(sql, values);
  return answer.catch(unlessContention);
}

function unlessContention(error: PgError): Row[] {
  if (CONTENTION.has(error.code)) return [];
  throw error;
}
