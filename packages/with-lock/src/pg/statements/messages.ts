import { UNKNOWN_TEXT } from './traits.js';

// The messages of PostgreSQL's protocol. Each has a letter for its type, and four bytes for its length.

const HEADER = 5;

/** What pg has written for one query. */
export interface BufferedQuery {
  /** All of its statements. */
  readonly text: string;
  /**
   * Whether statements of ours can go ahead of it in one packet. It must end by asking for replies,
   * and have no Sync before that, so that the server skips all of it if one of ours fails.
   */
  readonly canSharePacket: boolean;
}

/**
 * Reads the statements from the bytes themselves, so that it does not matter who has built or changed the query.
 *
 * @param prepared The text of each named statement that the connection has.
 */
export function readMessages(
  chunks: readonly Buffer[],
  prepared: Record<string, string | undefined>,
): BufferedQuery {
  let text: string | undefined;
  let types = '';
  for (const bytes of chunks) {
    for (let at = 0; at + HEADER <= bytes.length; at += 1 + bytes.readUInt32BE(at + 1)) {
      const type = String.fromCharCode(bytes[at] as number);
      // Q is a plain text. A Parse has a name before its text, and a Bind has a portal before its statement's name.
      if (type === 'Q' || type === 'P' || (type === 'B' && !types.endsWith('P'))) {
        const start = type === 'Q' ? at + HEADER : bytes.indexOf(0, at + HEADER) + 1;
        const found = bytes.toString('utf8', start, bytes.indexOf(0, start));
        const next = type === 'B' ? (prepared[found] ?? UNKNOWN_TEXT) : found;
        text = text === undefined ? next : `${text}\n;${next}`;
      }
      types += type;
    }
  }
  // H is a Flush, and S a Sync.
  return { text: text ?? UNKNOWN_TEXT, canSharePacket: /^[^QS]*[QHS]$/.test(types) };
}

// Our own messages are built as latin1 strings, so that a whole packet takes one buffer.

const int16 = (n: number): string => String.fromCharCode((n >> 8) & 255, n & 255);
const int32 = (n: number): string => int16(n >> 16) + int16(n);
const message = (type: string, body = ''): string => type + int32(body.length + 4) + body;

export const SYNC = message('S');
export const FLUSH = message('H');
const EXECUTE = message('E', `\0${int32(0)}`);

/** Closing a statement that does not exist is no error. */
export function close(name: string): string {
  return message('C', `S${name}\0`);
}

export function parse(name: string, text: string): string {
  return message('P', `${name}\0${Buffer.from(text).toString('latin1')}\0${int16(0)}`);
}

/** A Bind and an Execute. The values must be ASCII. */
export function run(name: string, values: readonly (string | undefined)[] = []): string {
  let body = `\0${name}\0${int16(0)}${int16(values.length)}`;
  for (const value of values) body += value === undefined ? int32(-1) : int32(value.length) + value;
  return message('B', body + int16(0)) + EXECUTE;
}
