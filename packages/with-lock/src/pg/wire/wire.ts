import type { PgConnection, PgError } from './pg-shapes.js';
import { close, FLUSH, parse, run, SYNC } from '../statements/messages.js';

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

interface Asking extends Reply {
  /** How many of our statements have yet to complete. */
  left: number;
  /** The app's messages that follow ours, if any do. */
  readonly followers: Buffer[] | undefined;
  readonly answer: (reply: Reply) => void;
}

export interface WireListener {
  /** Gets each message that is not for us. It must pass them on. */
  hear(event: string, message: Message): void;
  /** Told of whatever the client writes straight to the socket. False stops it. */
  mayWrite(): boolean;
}

const REPLIES: ReadonlySet<string> = new Set(
  'closeComplete parseComplete bindComplete dataRow commandComplete notice error errorMessage readyForQuery'.split(
    ' ',
  ),
);

/**
 * Stands between a client and its socket. It can hold back what the client writes, send statements of
 * our own first, and keep their replies from the client. So pg handles the app's query as it always does.
 */
export class Wire {
  status: Message['status'] = 'I';
  backslashesEscape = false;
  isClosed = false;
  /** A pooler makes this up. */
  announcedPid: number | undefined = undefined;
  /** No pooler is in between, so a prepared statement is still there when it is next used. */
  isDirect = false;
  /** What the client has written since `hold`, and is not known to have been run. */
  held: Buffer[] | undefined = undefined;
  readonly passOn: (event: string, message?: unknown) => boolean;
  /** The name of each statement of ours that the server has, by its text. */
  private readonly prepared = new Map<string, string>();
  private asking: Asking | undefined = undefined;
  private write: ((bytes: Buffer) => unknown) | undefined = undefined;

  constructor(
    readonly connection: PgConnection,
    private readonly listener: WireListener,
  ) {
    const emit = (this.passOn = connection.emit.bind(connection));
    connection.emit = (event: string, message: Message, more?: unknown): boolean => {
      if (more) return emit(event, message, more);
      this.note(event, message);
      if (!this.asking || !this.isOurs(this.asking, event, message)) listener.hear(event, message);
      return true;
    };
  }

  /** False until the server has first been ready, and for good if pg no longer emits that. */
  get isTapped(): boolean {
    return this.write !== undefined;
  }

  hold(): void {
    this.held = [];
  }

  /** Sends what was held, and all that the client writes from now on. */
  release(): void {
    const { held = [] } = this;
    this.held = undefined;
    if (held.length > 0) this.write?.(Buffer.concat(held));
  }

  /** Takes a round trip. */
  ask(statements: readonly Sql[]): Promise<Reply> {
    return new Promise((answer) => this.send(statements, SYNC, answer));
  }

  /**
   * Sends statements in one packet with what is held. If one fails, the server skips all of that, so it is
   * held again. Otherwise `answer` is called before the client hears anything, and must release the rest.
   *
   * @param isUrgent Has the server answer them at once, and not along with the app's query.
   */
  sendAhead(statements: readonly Sql[], isUrgent: boolean, answer: (reply: Reply) => void): void {
    this.send(statements, isUrgent ? FLUSH : '', answer);
  }

  private send(statements: readonly Sql[], end: string, answer: (reply: Reply) => void): void {
    if (this.isClosed)
      return answer({ results: [], error: new Error('The connection has closed') });
    let ours = '';
    for (const sql of statements)
      ours += this.encode(typeof sql === 'string' ? { text: sql } : sql);
    const followers = end === SYNC ? undefined : this.held?.splice(0);
    this.asking = { left: statements.length, followers, answer, results: [], error: undefined };
    if (this.connection.stream.writable)
      this.write?.(Buffer.concat([Buffer.from(ours + end, 'latin1'), ...(followers ?? [])]));
  }

  private encode({ text, values, isCommon }: Statement): string {
    if (!isCommon || !this.isDirect) return parse('', text) + run('', values);
    let name = this.prepared.get(text);
    if (name) return run(name, values);
    this.prepared.set(text, (name = `with_lock_${this.prepared.size}`));
    return close(name) + parse(name, text) + run(name, values);
  }

  private isOurs(asking: Asking, event: string, message: Message): boolean {
    const { followers } = asking;
    switch (event) {
      case 'message':
        return REPLIES.has(message.name);
      case 'dataRow':
        asking.results.push(message.fields[0]);
        return true;
      case 'commandComplete':
        if (--asking.left === 0 && followers) this.answer(asking);
        return true;
      case 'errorMessage':
        asking.error ??= message;
        this.prepared.clear();
        // The server now skips all messages up to a Sync. A plain text or a cursor has sent none.
        if (followers && !followers.at(-1)?.toString('latin1').endsWith(SYNC))
          this.write?.(Buffer.from(SYNC, 'latin1'));
        this.held?.unshift(...(followers ?? []));
        return true;
      case 'readyForQuery':
        this.answer(asking);
        return true;
      case 'error':
      case 'end':
        // The error was the server's last word, so the client must hear it.
        if (asking.error) this.listener.hear('errorMessage', asking.error as Message);
        asking.error ??= new Error('The connection has closed');
        this.answer(asking);
        return false;
      default:
        return REPLIES.has(event);
    }
  }

  private answer(asking: Asking): void {
    this.asking = undefined;
    asking.answer(asking);
  }

  private note(event: string, message: Message): void {
    if (event === 'readyForQuery') {
      this.status = message.status;
      if (!this.write) this.tap();
    } else if (event === 'commandComplete') {
      if (message.text === 'DISCARD ALL' || message.text === 'DEALLOCATE ALL')
        this.prepared.clear();
    } else if (event === 'backendKeyData') this.announcedPid = message.processID;
    else if (event === 'end' || event === 'error') this.isClosed = true;
    else if (event === 'parameterStatus' && message.parameterName === 'standard_conforming_strings')
      this.backslashesEscape = message.parameterValue === 'off';
  }

  /** Not before the login, since TLS replaces the socket. */
  private tap(): void {
    const { stream } = this.connection;
    const write = (this.write = stream.write.bind(stream) as (...args: unknown[]) => boolean);
    stream.write = (bytes: Buffer, ...more: unknown[]): boolean => {
      // Only pg's goodbye has a callback, and that waits for nothing.
      if (more.length > 0) return write(bytes, ...more);
      return this.held ? this.held.push(bytes) > 0 : this.listener.mayWrite() && write(bytes);
    };
  }
}
