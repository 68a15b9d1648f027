import type { PgConnection } from '../pg-shapes.js';

/** Each value is text, whatever parsers the app has set. */
export type Row = (string | null)[];

type Callback = (error: Error | null, rows: Row[]) => void;

/** A statement of the fence's own. It is much cheaper than pg's query, which describes and parses its result. */
export class OwnQuery {
  private readonly rows: Row[] = [];

  /**
   * @param values Without any, the text may have several statements.
   * @param callback pg replaces it with one that also clears its `query_timeout`.
   */
  constructor(
    readonly text: string,
    private readonly values: readonly (string | undefined)[] | undefined,
    readonly name: string | undefined,
    public callback: Callback,
  ) {}

  submit(connection: PgConnection): void {
    const { text, values, name } = this;
    if (!values) return connection.query(text);
    connection.stream.cork?.();
    if (!name || !connection.parsedStatements[name]) connection.parse({ text, name });
    connection.bind({ statement: name, values });
    connection.execute({});
    connection.sync();
    connection.stream.uncork?.();
  }

  handleDataRow({ fields }: { fields: Row }): void {
    this.rows.push(fields);
  }

  handleError(error: Error): void {
    this.callback(error, []);
  }

  handleReadyForQuery(): void {
    this.callback(null, this.rows);
  }

  handleRowDescription(): void {}

  handleCommandComplete(): void {}
}
