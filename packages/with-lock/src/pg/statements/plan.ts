import { kindOf, touchesData, type Kind } from './kinds.js';
import { splitStatements, type Tokens } from './lexer.js';

/** What the text of one query needs of the fence. */
export interface Plan {
  readonly touchesData: boolean;
  readonly mayWrite: boolean;
  /** It opens a transaction. */
  readonly begins: boolean;
  /** Its first statement ends a transaction, so it runs even in one that has failed. */
  readonly endsFirst: boolean;
  /** It calls a routine, which could commit and go on unchecked. */
  readonly mayCommit: boolean;
  /** Whether a check can run in the transaction of its first statement. */
  readonly admitsCheck: boolean;
  /** It may write where no check can go: in a later transaction, or in one that admits none. */
  readonly outrunsCheck: boolean;
  /** The isolation level and access mode that it sets. They can't be changed once a check has run. */
  readonly modes: string;
}

/** For a query whose text can't be found. */
export const UNKNOWN_TEXT = 'CALL';

/** Most texts come again and again, so they are read once. */
const known = new Map<string, Plan>();
const MOST_KEPT = 1000;
const LONGEST_KEPT = 4000;

const MODE = /^(ISOLATION|LEVEL|SERIALIZABLE|REPEATABLE|READ|(UN)?COMMITTED|ONLY|WRITE)$/;
/** These can't even be repeated after a check. */
const FINAL_MODE = /^(DEFERRABLE|SNAPSHOT|TRANSACTION_\w+)$/;

/** @param backslashesEscape Whether `standard_conforming_strings` is off. */
export function planOf(text: string, backslashesEscape: boolean): Plan {
  const isWorthKeeping = text.length <= LONGEST_KEPT && !backslashesEscape;
  let plan = isWorthKeeping ? known.get(text) : undefined;
  if (plan) return plan;
  plan = planFor(splitStatements(text, backslashesEscape));
  if (known.size >= MOST_KEPT) known.clear();
  if (isWorthKeeping) known.set(text, plan);
  return plan;
}

function planFor(statements: readonly Tokens[]): Plan {
  const kinds = statements.map(kindOf);
  const opening = statements
    .slice(0, Math.max(kinds.findIndex(touchesData), 0))
    .filter((tokens, at) => kinds[at] === 'begin' || isSetTransaction(tokens))
    .flat();
  const mayWrite = kinds.some(isWrite);
  const isAlone = kinds.length === 1 && kinds[0] === 'alone';
  const firstEnd = kinds.indexOf('end');
  const endsUntouched = firstEnd !== -1 && firstEnd < kinds.findIndex(touchesData);
  const admitsCheck = !isAlone && !endsUntouched && !opening.some((word) => FINAL_MODE.test(word));
  return {
    touchesData: kinds.some(touchesData),
    mayWrite,
    begins: kinds.includes('begin'),
    endsFirst: firstEnd === 0,
    // The statements of a longer text are a transaction block already, in which no routine may commit.
    mayCommit: kinds.length === 1 && kinds[0] === 'routine',
    admitsCheck,
    outrunsCheck:
      mayWrite && (!admitsCheck || (firstEnd !== -1 && kinds.findLastIndex(isWrite) > firstEnd)),
    modes: admitsCheck ? opening.filter((word) => MODE.test(word)).join(' ') : '',
  };
}

function isWrite(kind: Kind): boolean {
  return touchesData(kind) && kind !== 'read';
}

/** As in `SET TRANSACTION …` or `SET LOCAL transaction_isolation …`. */
function isSetTransaction([first, ...rest]: Tokens): boolean {
  return first === 'SET' && rest.slice(0, 2).some((word) => word.startsWith('TRANSACTION'));
}
