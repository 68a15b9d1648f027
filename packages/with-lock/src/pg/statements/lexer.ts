/** One statement: words in upper case, `"` for a quoted name, `'` for a string, and other characters one by one. */
export type Tokens = readonly string[];

const TOKEN =
  /--[^\n\r]*|\/\*|[eE]?'|"[^"]*"?|\$(?:[A-Za-z_\x80-\uffff][\w\x80-\uffff]*)?\$|[A-Za-z_\x80-\uffff][\w$\x80-\uffff]*|\d+|[^ \t\n\r\f\v]/g;
const COMMENT_EDGE = /\/\*|\*\//g;
const QUOTE_OR_ESCAPE = /\\[^]|''|'[ \t\f]*(?:--[^\n\r]*)?[\n\r](?:\s|--[^\n\r]*[\n\r])*'|'/g;

/**
 * Splits a text as PostgreSQL does, and leaves out empty statements. The server parses the whole text
 * before it runs any of it, so what this makes of a text with a syntax error does not matter.
 *
 * @param backslashesEscape Whether `standard_conforming_strings` is off.
 */
export function splitStatements(text: string, backslashesEscape: boolean): Tokens[] {
  const statements: Tokens[] = [];
  let tokens: string[] = [];
  /** Open parentheses. The actions of a rule have semicolons inside them. */
  let depth = 0;
  let isInBody = false;
  for (let at = 0; ;) {
    TOKEN.lastIndex = at;
    const match = TOKEN.exec(text);
    if (!match) return statements;
    const [found] = match;
    let token = found.toUpperCase();
    at = TOKEN.lastIndex;
    if (found.startsWith('--')) continue;
    if (found === '/*') {
      at = endOfComment(text, at);
      continue;
    }
    if (found === ';' && depth <= 0 && !isInBody) {
      tokens = [];
      continue;
    }
    if (found.startsWith('"')) token = '"';
    else if (found.endsWith("'") || (found.startsWith('$') && found.length > 1)) {
      const hasEscapes = token === "E'" || (token === "'" && backslashesEscape);
      at = hasEscapes ? endOfEscapedString(text, at) : endOf(found, text, at);
      token = "'";
    } else if (token === '(') depth++;
    else if (token === ')') depth--;
    else if (token === 'ATOMIC') isInBody ||= opensBody(tokens, depth);
    else if (token === 'END' && [';', 'ATOMIC'].includes(tokens.at(-1) ?? '')) isInBody = false;
    if (tokens.push(token) === 1) statements.push(tokens);
  }
}

/** `CREATE FUNCTION … BEGIN ATOMIC` has statements of its own, and ends with `; END`. */
function opensBody(tokens: Tokens, depth: number): boolean {
  const [first, second, , fourth] = tokens;
  const kind = second === 'OR' ? fourth : second;
  const isRoutine = first === 'CREATE' && (kind === 'FUNCTION' || kind === 'PROCEDURE');
  return isRoutine && depth === 0 && tokens.at(-1) === 'BEGIN';
}

function endOf(delimiter: string, text: string, from: number): number {
  const at = text.indexOf(delimiter, from);
  return at === -1 ? text.length : at + delimiter.length;
}

/** A string goes on after a doubled quote, and after a quote that opens the next line. */
function endOfEscapedString(text: string, from: number): number {
  QUOTE_OR_ESCAPE.lastIndex = from;
  for (let match; (match = QUOTE_OR_ESCAPE.exec(text));)
    if (match[0] === "'") return QUOTE_OR_ESCAPE.lastIndex;
  return text.length;
}

/** Comments nest. */
function endOfComment(text: string, from: number): number {
  COMMENT_EDGE.lastIndex = from;
  for (let depth = 1, match; (match = COMMENT_EDGE.exec(text));) {
    depth += match[0] === '/*' ? 1 : -1;
    if (depth === 0) return COMMENT_EDGE.lastIndex;
  }
  return text.length;
}
