import { escapeInvisible, quote } from '../../common/text.js';
import { UsageError } from './exit.js';

/** Gives plain text as it is. Other text is quoted and escaped, as in the logs. */
export function showText(text: string): string {
  const quoted = quote(text);
  return quoted === `"${text}"` && /^\S+$/.test(text) ? text : quoted;
}

/** Undoes `showText`. The quotes may be missing, since a shell removes them. */
export function readEscaped(text: string): string {
  try {
    return JSON.parse(toJsonEscapes(text.startsWith('"') ? text : `"${text}"`)) as string;
  } catch {
    throw new UsageError(
      'With --escaped, write the text as list shows it, inside single quotes: \'"a\\nb"\'.',
    );
  }
}

/** JSON on one line, with invisible characters escaped so that it is safe for a terminal. */
export function toJson(value: unknown): string {
  return toJsonEscapes(escapeInvisible(JSON.stringify(value)));
}

/** Turns each `\u{1b}` into JSON's `\u001b`. */
function toJsonEscapes(text: string): string {
  return text.replace(/\\\\|\\u\{([\da-f]+)\}/gi, (match, hex?: string) =>
    hex === undefined
      ? match
      : String.fromCodePoint(Number.parseInt(hex, 16)).replace(
          /[^]/g,
          (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
        ),
  );
}
