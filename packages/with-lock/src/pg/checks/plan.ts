import type { Submittable } from '../pg-shapes.js';
import { kindOf, touchesData, type Kind } from './kinds.js';
import { splitStatements } from './lexer.js';
import type { Wire } from './wire.js';

export interface Statement {
  readonly start: number;
  readonly kind: Kind;
}

/** A check that must come before one statement of a text. */
export interface Checkpoint extends Statement {
  /** Which statement, from 0. */
  readonly index: number;
  /** Whether the locks of earlier checks have been given up by then. */
  readonly isAfresh: boolean;
}

/** A text that takes values comes again and again, so it is read once. */
const known = new Map<string, readonly Statement[]>();
const MOST_KEPT = 1000;
const LONGEST_KEPT = 4000;

/** A query whose text can't be found counts as one statement that may write. */
export function statementsOf(query: Submittable, wire: Wire): readonly Statement[] {
  const text =
    query.text ?? query.cursor?.text ?? wire.connection.parsedStatements[query.name ?? ''];
  if (typeof text !== 'string') return [{ start: 0, kind: 'other' }];
  const isWorthKeeping =
    Boolean(query.values) && text.length <= LONGEST_KEPT && !wire.backslashesEscape;
  let statements = isWorthKeeping ? known.get(text) : undefined;
  if (statements) return statements;
  statements = splitStatements(text, wire.backslashesEscape).map(({ start, tokens }) => ({
    start,
    kind: kindOf(tokens),
  }));
  if (known.size >= MOST_KEPT) known.clear();
  if (isWorthKeeping) known.set(text, statements);
  return statements;
}

/** One check for each transaction in the text, before the first statement that needs it. */
export function checkpointsOf(
  statements: readonly Statement[],
  inTransaction: boolean,
): Checkpoint[] {
  const checkpoints: Checkpoint[] = [];
  let isCovered = false;
  let isAfresh = false;
  for (const [index, statement] of statements.entries()) {
    const { start, kind } = statement;
    if (kind === 'begin') inTransaction = true;
    if (kind === 'end' || kind === 'undo') [isCovered, isAfresh] = [false, true];
    if (isCovered || !touchesData(kind) || (kind === 'read' && !inTransaction)) continue;
    checkpoints.push({ start, kind, index, isAfresh });
    isCovered = true;
  }
  return checkpoints;
}
