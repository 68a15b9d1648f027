import { createHash, randomBytes } from 'node:crypto';
import { LockTicketError } from '../../common/errors.js';
import { quoteKeys } from '../../common/text.js';
import { toKeyList } from '../../keys/key-list.js';
import { commonKeys } from '../../keys/spellings.js';

/** What a ticket says. The store keeps the secret under each of the keys. */
export interface Ticket {
  readonly keys: readonly string[];
  readonly secret: string;
}

/** A secret has 24 characters: 16 random ones, then 8 that stand for the lease that was detached. */
const RANDOM_BYTES = 12;
const DIGEST_LENGTH = 8;
const FORM = /^([\w-]{24})\.([\w-]+)$/;
/** Room for the longest list of keys. */
const LONGEST = 2 ** 23;

/** @param token That of the lease on the first key. */
export function newSecret(token: string): string {
  return randomBytes(RANDOM_BYTES).toString('base64url') + digestOf(token);
}

/** Whether that lease made the ticket. If it still has the key, a scope has yet to end. */
export function isMadeBy(token: string, secret: string): boolean {
  return secret.endsWith(digestOf(token));
}

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, DIGEST_LENGTH);
}

export function writeTicket({ keys, secret }: Ticket): string {
  return `${secret}.${Buffer.from(JSON.stringify(keys)).toString('base64url')}`;
}

/** Throws a `TypeError` that does not repeat the text, which may be most of a secret. */
export function readTicket(text: unknown): Ticket {
  const ticket = parse(text);
  if (ticket) return ticket;
  throw new TypeError('That is not a ticket. Pass the string that detach() gave, whole.');
}

/** For text that comes from a client, and so may be anything. */
export function readTicketFor(keys: readonly string[], text: unknown): Ticket {
  const ticket = parse(text);
  if (ticket && JSON.stringify(commonKeys(ticket.keys)) === JSON.stringify(commonKeys(keys)))
    return ticket;
  const detail = `What was given for ${quoteKeys(keys)} is ${ticket ? 'a ticket for other keys' : 'not a ticket'}.`;
  throw new LockTicketError({ keys, detail });
}

function parse(text: unknown): Ticket | undefined {
  try {
    const isShort = typeof text === 'string' && text.length <= LONGEST;
    const [, secret = '', list = ''] = (isShort && FORM.exec(text)) || [];
    const ticket = {
      secret,
      keys: toKeyList(JSON.parse(Buffer.from(list, 'base64url').toString())),
    };
    return writeTicket(ticket) === text ? ticket : undefined;
  } catch {
    // Whatever is wrong with it, the answer is the same.
    return undefined;
  }
}
