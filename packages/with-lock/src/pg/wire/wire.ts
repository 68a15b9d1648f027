import { close, FLUSH, parse, run, SYNC } from '../statements/messages.js';
import type { PgConnection, PgError } from './pg-shapes.js';

/** The fields that the fence reads from the server's messages. */
export interface Message extends PgError {
  /** `I` outside a transaction, `T` in one, and `E` in one that has failed. */
  readonly status: 'I' | 'T' | 'E';
  /** The tag of a command that is complete. */
  readonly text: string;
  readonly fields: readonly (string | null)[];
  readonly processID: number;
  readonly parameterName: string;
  readonly parameterValue: string;
}

/** A statement of the fence's own. */
export type Sql = string | Statement;

interface Statement {
  readonly text: string;
  /** They must be ASCII. */
  readonly values?: readonly (string | undefined)[];
  /** It is worth preparing, where no pooler forbids that. */
  readonly isCommon?: boolean;
}

/** The answer to statements of our own: the first column of each row, or the first error. */
export interface Reply {
  readonly results: (string | null | undefined)[];
  error: PgError | undefined;
}

interface PendingReply extends Reply {
  /** How many of our statements have yet to complete. */
  remaining: number;
  /** The app's messages that were sent in the same packet as ours, if any were. */
  readonly appMessages: Buffer[] | undefined;
  readonly answer: (reply: Reply) => void;
}

export interface WireListener {
  /** Gets each message that does not answer a statement of ours. It must pass them to the client. */
  onMessage(event: string, message: Message): void;
  /** Called before the client writes straight to the socket. False stops the write. */
  mayWrite(): boolean;
}

const REPLIES: ReadonlySet<string> = new Set(
  'closeComplete parseComplete bindComplete dataRow commandComplete notice error errorMessage readyForQuery'.split(
    ' ',
  ),
);

/**
 * Stands between a client and its socket. It can buffer what the client writes, send the fence's
 * own statements first, and keep their replies from the client. So pg handles the app's query as it
 * always does.
 */
export class Wire {
  status: Message['status'] = 'I';
  backslashesEscape = false;
  isClosed = false;
  /** The process id that came with the login. A pooler makes one up, which is how it is detected. */
  announcedPid: number | undefined = undefined;
  /** No pooler is in between, so a prepared statement is still there when it is next used. */
  isDirect = false;
  /** What the client has written since `startBuffering`, and the server is not known to have run. */
  buffered: Buffer[] | undefined = undefined;
  readonly emitToClient: (event: string, message?: unknown) => boolean;
  /** The name of each statement of ours that the server has, by its text. */
  private readonly prepared = new Map<string, string>();
  private pending: PendingReply | undefined = undefined;
  private write: ((bytes: Buffer) => unknown) | undefined = undefined;

  constructor(
    readonly connection: PgConnection,
    private readonly listener: WireListener,
  ) {
    const emit = (this.emitToClient = connection.emit.bind(connection));
    connection.emit = (event: string, message: Message, more?: unknown): boolean => {
      if (more) return emit(event, message, more);
      this.track(event, message);
      if (!this.pending || !this.isOurs(this.pending, event, message))
        listener.onMessage(event, message);
      return true;
    };
  }

  /** False until the server has first been ready, and for good if pg no longer emits that. */
  get isAttached(): boolean {
    return this.write !== undefined;
  }

  startBuffering(): void {
    this.buffered = [];
  }

  /** Sends what is buffered, and stops buffering. */
  sendBuffered(): void {
    const { buffered = [] } = this;
    this.buffered = undefined;
    if (buffered.length > 0) this.write?.(Buffer.concat(buffered));
  }

  /** Sends statements of ours by themselves, and gives their reply. */
  roundTrip(statements: readonly Sql[]): Promise<Reply> {
    return new Promise((answer) => this.send(statements, SYNC, answer));
  }

  /**
   * Sends statements of ours in one packet with the buffered query. If one fails, the server skips
   * the query, so it is buffered again. Otherwise `answer` is called before the client gets any
   * message, and must call `sendBuffered`.
   *
   * @param flushes Has the server answer them at once, and not along with the app's query.
   */
  sendAhead(statements: readonly Sql[], flushes: boolean, answer: (reply: Reply) => void): void {
    this.send(statements, flushes ? FLUSH : '', answer);
  }

  private send(statements: readonly Sql[], end: string, answer: (reply: Reply) => void): void {
    if (this.isClosed)
      return answer({ results: [], error: new Error('The connection has closed') });
    let ours = '';
    for (const sql of statements)
      ours += this.encode(typeof sql === 'string' ? { text: sql } : sql);
    const appMessages = end === SYNC ? undefined : this.buffered?.splice(0);
    this.pending = {
      remaining: statements.length,
      appMessages,
      answer,
      results: [],
      error: undefined,
    };
    if (this.connection.stream.writable)
      this.write?.(Buffer.concat([Buffer.from(ours + end, 'latin1'), ...(appMessages ?? [])]));
  }

  private encode({ text, values, isCommon }: Statement): string {
    if (!isCommon || !this.isDirect) return parse('', text) + run('', values);
    let name = this.prepared.get(text);
    if (name) return run(name, values);
    this.prepared.set(text, (name = `with_lock_${this.prepared.size}`));
    return close(name) + parse(name, text) + run(name, values);
  }

  private isOurs(pending: PendingReply, event: string, message: Message): boolean {
    const { appMessages } = pending;
    switch (event) {
      case 'message':
        return REPLIES.has(message.name);
      case 'dataRow':
        pending.results.push(message.fields[0]);
        return true;
      case 'commandComplete':
        if (--pending.remaining === 0 && appMessages) this.answer(pending);
        return true;
      case 'errorMessage':
        pending.error ??= message;
        this.prepared.clear();
        // The server now skips all messages up to a Sync. A plain text or a cursor has sent none.
        if (appMessages && !appMessages.at(-1)?.toString('latin1').endsWith(SYNC))
          this.write?.(Buffer.from(SYNC, 'latin1'));
        this.buffered?.unshift(...(appMessages ?? []));
        return true;
      case 'readyForQuery':
        this.answer(pending);
        return true;
      case 'error':
      case 'end':
        // The server sent an error and then closed the connection. The client must get that error.
        if (pending.error) this.listener.onMessage('errorMessage', pending.error as Message);
        pending.error ??= new Error('The connection has closed');
        this.answer(pending);
        return false;
      default:
        return REPLIES.has(event);
    }
  }

  private answer(pending: PendingReply): void {
    this.pending = undefined;
    pending.answer(pending);
  }

  private track(event: string, message: Message): void {
    if (event === 'readyForQuery') {
      this.status = message.status;
      if (!this.write) this.attach();
    } else if (event === 'commandComplete') {
      if (message.text === 'DISCARD ALL' || message.text === 'DEALLOCATE ALL')
        this.prepared.clear();
    } else if (event === 'backendKeyData') this.announcedPid = message.processID;
    else if (event === 'end' || event === 'error') this.isClosed = true;
    else if (event === 'parameterStatus' && message.parameterName === 'standard_conforming_strings')
      this.backslashesEscape = message.parameterValue === 'off';
  }

  /** Takes over the socket's `write`. That must wait for the login, since TLS replaces the socket. */
  private attach(): void {
    const { stream } = this.connection;
    const write = (this.write = stream.write.bind(stream) as (...args: unknown[]) => boolean);
    stream.write = (bytes: Buffer, ...more: unknown[]): boolean => {
      // Only pg's Terminate message is written with a callback, and it is never buffered.
      if (more.length > 0) return write(bytes, ...more);
      return this.buffered
        ? this.buffered.push(bytes) > 0
        : this.listener.mayWrite() && write(bytes);
    };
  }
}
