import type { PgConnection } from '../pg-shapes.js';
import { preparedCheckSql, type Expectation } from './check-sql.js';

const NAME = 'with_lock_check';
/** A plan that was made while the table was nearly empty reads all of it, so no plan is kept for long. */
const USES = 500;

/** The check of one row, as a prepared statement of one connection. It is not for use behind a pooler. */
export class PreparedCheck {
  private table: string | undefined = undefined;
  private usesLeft = 0;

  constructor(private readonly connection: PgConnection) {}

  send(table: string, { row, token }: Expectation): void {
    const { connection } = this;
    if (this.usesLeft-- <= 0 || table !== this.table) {
      this.table = table;
      this.usesLeft = USES;
      // Closing a statement that does not exist is no error.
      connection.close({ type: 'S', name: NAME });
      connection.parse({ name: NAME, text: preparedCheckSql(table) });
    }
    connection.bind({ statement: NAME, values: [row, token] });
    connection.execute({});
  }

  /** For when the server may no longer have it. */
  forget(): void {
    this.usesLeft = 0;
  }
}
