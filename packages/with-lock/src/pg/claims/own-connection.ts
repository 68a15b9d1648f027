import { ignore } from '../../ignore.js';
import type { PgClient } from '../pg-shapes.js';
import { OwnQuery, type Row } from './own-query.js';

const CLOSE_TIMEOUT = 1000;

/** A connection of the fence's own, so that a full pool can't stall it. It keeps no process alive. */
export class OwnConnection {
  isBroken = false;
  private readonly timer: NodeJS.Timeout;
  private failStep: ((error: Error) => void) | undefined = undefined;

  /** @param timeout A server that takes longer for one step counts as gone. */
  constructor(
    private readonly client: PgClient,
    private readonly timeout: number,
  ) {
    // In that mode pg takes no query of another class.
    client.pipeline = false;
    this.timer = setTimeout(() => this.timedOut(), timeout).unref();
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

  query(text: string, values?: (string | undefined)[], name?: string): Promise<Row[]> {
    return this.inTime((done) => this.client.query(new OwnQuery(text, values, name, done)));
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
    clearTimeout(this.timer);
  }

  destroy(): void {
    this.isBroken = true;
    clearTimeout(this.timer);
    this.client.end(ignore);
    this.client.connection.stream.destroy();
  }

  /** One step runs at a time, so they share a timer. */
  private inTime<T>(run: (done: (error: Error | null, result: T) => void) => unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      this.failStep = reject;
      this.timer.refresh();
      run((error, result) => {
        this.failStep = undefined;
        if (error) reject(error);
        else resolve(result);
      });
    });
  }

  /** If this process was paused, the answer may be waiting to be read. So it looks again after the next I/O. */
  private timedOut(): void {
    const { failStep } = this;
    setImmediate(() => {
      if (!failStep || failStep !== this.failStep) return;
      failStep(new Error(`No answer came within ${this.timeout} ms`));
      this.destroy();
    });
  }
}
