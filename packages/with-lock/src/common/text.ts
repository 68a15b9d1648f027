const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const KEYS_SHOWN = 3;

/** Makes text safe for one line of a log or a terminal. */
export function escapeInvisible(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function quote(text: string): string {
  return escapeInvisible(JSON.stringify(text));
}

export function quoteKeys(keys: readonly string[]): string {
  const shown = keys.slice(0, KEYS_SHOWN).map(quote).join(', ');
  return keys.length > KEYS_SHOWN ? `${shown} and ${keys.length - KEYS_SHOWN} more` : shown;
}

/** Names the kind of a wrong value. Never shows the content of text, which may be a secret. */
export function describeValue(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (value === '') return 'an empty string';
  if (typeof value !== 'object') return `a ${typeof value}`;
  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return kind === 'Object' ? 'an object' : `an instance of ${kind}`;
}

/** The message of whatever was thrown, even if reading it throws too. */
export function describeError(error: unknown): string {
  try {
    return String(error instanceof Object && 'message' in error ? error.message : error);
  } catch {
    return 'something that has no text';
  }
}
