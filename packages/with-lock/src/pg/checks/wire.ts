import type { PgConnection, PgError, TransactionStatus } from '../pg-shapes.js';

/** The fields that the fence reads from the server's messages. */
export interface Message extends PgError {
  readonly status?: TransactionStatus;
  /** The tag of a command that is complete. */
  readonly text?: string;
  readonly parameterName?: string;
  readonly parameterValue?: string;
}

export type Listener = (event: string | symbol, message: Message) => void;

/** The messages with which the server answers one statement. */
export const REPLIES: ReadonlySet<string | symbol> = new Set([
  'parseComplete',
  'bindComplete',
  'rowDescription',
  'dataRow',
  'commandComplete',
]);

/** Stands between one of the app's connections and its client, and can keep messages from the client. */
export class Wire {
  status: TransactionStatus = 'I';
  backslashesEscape = false;
  /** While it is set, the client gets only what this passes on. */
  listener: Listener | undefined = undefined;
  readonly passOn: (event: string | symbol, message?: unknown) => boolean;

  constructor(readonly connection: PgConnection) {
    const emit = (this.passOn = connection.emit.bind(connection));
    connection.emit = (event: string | symbol, message: Message, ...more: unknown[]): boolean => {
      if (event === 'readyForQuery') this.status = message.status ?? this.status;
      else if (
        event === 'parameterStatus' &&
        message.parameterName === 'standard_conforming_strings'
      )
        this.backslashesEscape = message.parameterValue === 'off';
      if (!this.listener || more.length > 0) return emit(event, message, ...more);
      this.listener(event, message);
      return true;
    };
  }

  /**
   * Sends statements of our own, or just a Sync, while the client waits. It sees nothing of the
   * answer, not even an error.
   */
  ask(sql: string | undefined, answer: (error: PgError | undefined) => void): void {
    const { listener } = this;
    let error: PgError | undefined;
    this.listener = (event, message) => {
      if (event === 'errorMessage') error = message;
      else if (event === 'readyForQuery') {
        this.listener = listener;
        answer(error);
      } else if (!REPLIES.has(event)) listener?.(event, message);
    };
    if (sql === undefined) this.connection.sync();
    else this.connection.query(sql);
  }

  /** Sends statements that run in one transaction with what the caller sends next, up to its Sync. */
  sendAhead<T>(statements: readonly string[], send: () => T): T {
    const { connection } = this;
    connection.stream.cork?.();
    try {
      for (const text of statements) {
        connection.parse({ text });
        connection.bind({});
        connection.execute({});
      }
      return send();
    } finally {
      connection.stream.uncork?.();
    }
  }
}
