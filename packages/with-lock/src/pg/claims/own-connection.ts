import { ignore } from '../../ignore.js';
import type { PgClient } from '../pg-shapes.js';

/** Each value is text, whatever parsers the app has set. */
export type Row = (string | null)[];

const AS_TEXT = { getTypeParser: () => String };
const CLOSE_TIMEOUT = 1000;

/** A connection of the fence's own, so that a full pool can't stall it. It keeps no process alive. */
export class OwnConnection {
  isBroken = false;

  /** @param timeout A server that takes longer for one step counts as gone. */
  constructor(
    private readonly client: PgClient,
    private readonly timeout: number,
  ) {
    client.on('error', () => this.destroy());
    client.connection.stream.unref?.();
  }

  /** As the other end gave it at the login. A pooler makes one up. */
  get processId(): string {
    return String(this.client.processID);
  }

  connect(): Promise<unknown> {
    return this.inTime((done) => this.client.connect(done));
  }

  /** Gives the rows of the last statement. */
  async query(text: string, values?: unknown[], name?: string): Promise<Row[]> {
    const config = { text, values, name, rowMode: 'array', types: AS_TEXT };
    const result = await this.inTime((done) => this.client.query(config, undefined, done));
    return ([result].flat().at(-1) as { rows: Row[] }).rows;
  }

  /**
   * At a higher isolation level our statements would fail each other, and the app's transactions too.
   * It is all one message, or a process that froze before its COMMIT would keep the rows locked.
   *
   * @param values They go into the text, and so must have no quote or backslash.
   */
  queryReadCommitted(text: string, values: string[] = []): Promise<Row[]> {
    const filledIn = text.replace(
      /\$(\d)(?=::)/g,
      (_, number) => `'${values[Number(number) - 1]}'`,
    );
    return this.query(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ${filledIn}`);
  }

  /** Never rejects. */
  async close(): Promise<void> {
    if (this.isBroken) return;
    const timer = setTimeout(() => this.destroy(), CLOSE_TIMEOUT).unref();
    await new Promise<void>((resolve) => this.client.end(resolve));
    clearTimeout(timer);
  }

  destroy(): void {
    this.isBroken = true;
    this.client.end(ignore);
    this.client.connection.stream.destroy();
  }

  private inTime(
    step: (done: (error: Error | null, result?: unknown) => void) => unknown,
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      let isDone = false;
      const giveUp = (): void => {
        if (isDone) return;
        reject(new Error(`No answer came within ${this.timeout} ms`));
        this.destroy();
      };
      // If this process was paused, the answer may be waiting to be read.
      const timer = setTimeout(() => setImmediate(giveUp), this.timeout).unref();
      step((error, result) => {
        isDone = true;
        clearTimeout(timer);
        if (error) reject(error);
        else resolve(result);
      });
    });
  }
}
