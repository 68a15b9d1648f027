import { kindOf, touchesData, type Kind } from './kinds.js';
import { splitStatements, type Tokens } from './lexer.js';

/** What the text of one query needs of the fence. */
export interface QueryTraits {
  readonly touchesData: boolean;
  readonly mayWrite: boolean;
  /** It opens a transaction. */
  readonly begins: boolean;
  /** Its first statement ends a transaction, so it runs even in one that has failed. */
  readonly endsFirst: boolean;
  /** It calls a routine, which could commit and go on unchecked. */
  readonly mayCommit: boolean;
  /** Whether a check can run in the transaction of its first statement. */
  readonly allowsCheck: boolean;
  /** It may write where no check can go: in a later transaction, or in one that allows no check. */
  readonly mayWriteUnchecked: boolean;
  /** The isolation level and access mode that it sets. They can't be changed once a check has run. */
  readonly modes: string;
}

/** Stands for a query whose text can't be found. A `CALL` may write and commit, so it is the safe guess. */
export const UNKNOWN_TEXT = 'CALL';

/** Most texts come again and again, so they are read once. */
const cache = new Map<string, QueryTraits>();
const CACHE_SIZE = 1000;
const LONGEST_CACHED = 4000;

const MODE = /^(ISOLATION|LEVEL|SERIALIZABLE|REPEATABLE|READ|(UN)?COMMITTED|ONLY|WRITE)$/;
/** A text that sets one of these allows no check, since PostgreSQL refuses them after any query. */
const FINAL_MODE = /^(DEFERRABLE|SNAPSHOT|TRANSACTION_\w+)$/;

/** @param backslashesEscape Whether `standard_conforming_strings` is off. */
export function traitsOf(text: string, backslashesEscape: boolean): QueryTraits {
  const isCacheable = text.length <= LONGEST_CACHED && !backslashesEscape;
  let traits = isCacheable ? cache.get(text) : undefined;
  if (traits) return traits;
  traits = traitsOfStatements(splitStatements(text, backslashesEscape));
  if (cache.size >= CACHE_SIZE) cache.clear();
  if (isCacheable) cache.set(text, traits);
  return traits;
}

function traitsOfStatements(statements: readonly Tokens[]): QueryTraits {
  const kinds = statements.map(kindOf);
  const opening = statements
    .slice(0, Math.max(kinds.findIndex(touchesData), 0))
    .filter((tokens, at) => kinds[at] === 'begin' || isSetTransaction(tokens))
    .flat();
  const mayWrite = kinds.some(isWrite);
  const isNontransactional = kinds.length === 1 && kinds[0] === 'nontransactional';
  const firstEnd = kinds.indexOf('end');
  const endsUntouched = firstEnd !== -1 && firstEnd < kinds.findIndex(touchesData);
  const allowsCheck =
    !isNontransactional && !endsUntouched && !opening.some((word) => FINAL_MODE.test(word));
  return {
    touchesData: kinds.some(touchesData),
    mayWrite,
    begins: kinds.includes('begin'),
    endsFirst: firstEnd === 0,
    // The statements of a longer text are a transaction block already, in which no routine may commit.
    mayCommit: kinds.length === 1 && kinds[0] === 'routine',
    allowsCheck,
    mayWriteUnchecked:
      mayWrite && (!allowsCheck || (firstEnd !== -1 && kinds.findLastIndex(isWrite) > firstEnd)),
    modes: allowsCheck ? opening.filter((word) => MODE.test(word)).join(' ') : '',
  };
}

function isWrite(kind: Kind): boolean {
  return touchesData(kind) && kind !== 'read';
}

/** As in `SET TRANSACTION …` or `SET LOCAL transaction_isolation …`. */
function isSetTransaction([first, ...rest]: Tokens): boolean {
  return first === 'SET' && rest.slice(0, 2).some((word) => word.startsWith('TRANSACTION'));
}
