import type { PgConnection, PgError, TransactionStatus } from '../pg-shapes.js';
import { PreparedCheck } from './prepared-check.js';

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
  'closeComplete',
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
  readonly prepared: PreparedCheck;
  readonly passOn: (event: string | symbol, message?: unknown) => boolean;

  constructor(readonly connection: PgConnection) {
    const emit = (this.passOn = connection.emit.bind(connection));
    this.prepared = new PreparedCheck(connection);
    connection.emit = (event: string | symbol, message: Message, ...more: unknown[]): boolean => {
      this.note(event, message);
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

  /** It runs in one transaction with what is sent next, up to a Sync. */
  sendUnnamed(text: string): void {
    this.connection.parse({ text });
    this.connection.bind({});
    this.connection.execute({});
  }

  private note(event: string | symbol, message: Message): void {
    switch (event) {
      case 'readyForQuery':
        this.status = message.status ?? this.status;
        return;
      case 'commandComplete':
        if (message.text === 'DISCARD ALL' || message.text === 'DEALLOCATE ALL')
          this.prepared.forget();
        return;
      case 'errorMessage':
        return this.prepared.forget();
      case 'parameterStatus':
        if (message.parameterName === 'standard_conforming_strings')
          this.backslashesEscape = message.parameterValue === 'off';
    }
  }
}
