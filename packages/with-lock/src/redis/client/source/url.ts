import { OptionError } from '../../../common/option-error.js';

const FORM = 'redis[s]://[[user]:password@]host[:port][/db]';
const SCHEME = /^(?:redis|valkey)(s?):\/\//i;
const ENCODE =
  'The user name and the password must be percent-encoded, as encodeURIComponent does.';

/**
 * Gives the ioredis options that a URL names, still unchecked. Its query may name any of them.
 * No error repeats a part of the URL: with a raw password in it, any part may be that password.
 */
export function readUrl(given: unknown, field: string): Record<string, unknown> {
  const text = typeof given === 'string' || given instanceof URL ? String(given).trim() : '';
  const scheme = SCHEME.exec(text);
  if (!scheme)
    throw new OptionError(field, `must have the form ${FORM}. The scheme may also be valkey[s].`);
  if (!URL.canParse(text)) {
    throw new OptionError(
      field,
      `is no URL of the form ${FORM}, with a number as its port. ${ENCODE}`,
    );
  }
  const { username, password, hostname, port, pathname, search, searchParams, hash } = new URL(
    text,
  );
  if (hash || (pathname + search).includes('@')) {
    throw new OptionError(field, `has a "#" or an "@" after its host. ${ENCODE}`);
  }
  if (!hostname) throw new OptionError(field, `names no host. Its form is ${FORM}.`);
  if (!/^(\/\d*)?\/?$/.test(pathname)) {
    throw new OptionError(field, 'must have a number as its database (db), as in redis://host/1.');
  }
  const db = pathname.replaceAll('/', '');
  return {
    ...Object.fromEntries(searchParams),
    host: hostname,
    ...(port && { port }),
    ...(db && { db }),
    ...(username && { username: decode(username, field) }),
    ...(password && { password: decode(password, field) }),
    ...(scheme[1] && { tls: true }),
  };
}

function decode(text: string, field: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new OptionError(field, `has a "%" that begins no escape. ${ENCODE}`);
  }
}
