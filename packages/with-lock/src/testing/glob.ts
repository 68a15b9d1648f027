const TOKEN = /\*+|\\(.)|\[(\^?)((?:\\.|[^\]]-.|[^\]])*)\]?|./gs;
const SET_MEMBER = /\\(.)|(.)-(.)|./gs;

/** Reads a glob as Redis does, byte by byte: `*`, `?`, `[a-c]`, `[^a]`, and `\` before a literal. */
export function globMatcher(glob: string): (key: string) => boolean {
  const source = toBytes(glob).replace(
    TOKEN,
    (token, escaped?: string, not?: string, set?: string) => {
      if (set !== undefined) return `[${not}${set.replace(SET_MEMBER, toRange)}]`;
      if (token.startsWith('*')) return '.*';
      return token === '?' ? '.' : literal(escaped ?? token);
    },
  );
  const expression = new RegExp(`^${source}$`, 's');
  return (key) => expression.test(toBytes(key));
}

function toRange(member: string, escaped?: string, from?: string, to?: string): string {
  if (from === undefined || to === undefined) return literal(escaped ?? member);
  return [from, to].sort().map(literal).join('-');
}

function literal(byte: string): string {
  return `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
}

function toBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}
