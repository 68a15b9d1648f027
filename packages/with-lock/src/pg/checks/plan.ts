import type { Kind } from './kinds.js';
import { touchesData } from './kinds.js';

export interface Statement {
  readonly start: number;
  readonly kind: Kind;
}

/** A check that must come before one statement of a text. */
export interface Checkpoint {
  /** Which statement, from 0. */
  readonly index: number;
  readonly statement: Statement;
  /** Whether the locks of earlier checks have been given up by then. */
  readonly isAfresh: boolean;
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
    const { kind } = statement;
    if (kind === 'begin') inTransaction = true;
    if (kind === 'end' || kind === 'undo') [isCovered, isAfresh] = [false, true];
    if (isCovered || !touchesData(kind) || (kind === 'read' && !inTransaction)) continue;
    checkpoints.push({ index, statement, isAfresh });
    isCovered = true;
  }
  return checkpoints;
}

/** A query's text with checks put in, and the way back from a place in it to one in the original. */
export class SplicedText {
  readonly text: string;
  private readonly pieces: { readonly text: string; readonly isOurs: boolean }[] = [];

  constructor(original: string, inserts: readonly { readonly at: number; readonly sql: string }[]) {
    let from = 0;
    for (const { at, sql } of inserts) {
      this.pieces.push(
        { text: original.slice(from, at), isOurs: false },
        { text: sql, isOurs: true },
      );
      from = at;
    }
    this.pieces.push({ text: original.slice(from), isOurs: false });
    this.text = this.pieces.map(({ text }) => text).join('');
  }

  /** The server counts characters, from 1. */
  originalPosition(position: number): number {
    let passed = 0;
    let ours = 0;
    for (const { text, isOurs } of this.pieces) {
      const { length } = Array.from(text);
      if ((passed += length) >= position) break;
      if (isOurs) ours += length;
    }
    return position - ours;
  }
}
