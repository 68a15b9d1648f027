/** Reads a glob as Redis does: `*`, `?`, `[a-c]`, `[^a]`, and `\` before a literal character. */
export function globToRegExp(glob: string): RegExp {
  const source = glob.replace(
    /\\(.)|\[(\^?)((?:\\.|[^\]])*)\]|./gsu,
    (token, escaped?: string, not?: string, set?: string) => {
      if (set !== undefined) {
        const members = set.replace(/\\(.)|[^-]/gsu, (member, inner?: string) =>
          literal(inner ?? member),
        );
        return `[${not}${members}]`;
      }
      if (token === '*') return '.*';
      return token === '?' ? '.' : literal(escaped ?? token);
    },
  );
  return new RegExp(`^${source}$`, 'su');
}

function literal(character: string): string {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}
