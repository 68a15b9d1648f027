/**
 * What a statement needs of the fence.
 *
 * - `begin`: it opens a transaction.
 * - `end`: it ends one, or rolls back to a savepoint. Either gives up the rows that were locked.
 * - `setting`: it touches no data. It takes no snapshot either, so no check may come before it.
 * - `read`: it can't write. It is checked only in a transaction, whose commit may depend on it.
 * - `routine`: it may write, and may commit along the way.
 * - `nontransactional`: it may allow no transaction around it.
 * - `write`: it may write. Whatever is not known is of this kind.
 */
export type Kind = 'begin' | 'end' | 'setting' | 'read' | 'routine' | 'nontransactional' | 'write';

const words = (list: string): ReadonlySet<string | undefined> => new Set(list.split(/\s+/));

const ENDS = words('COMMIT END ROLLBACK ABORT');
/** Each is also the first word of the tag with which the server completes it. */
export const SETTINGS = words(
  'SET RESET SHOW SAVEPOINT RELEASE LOCK LISTEN NOTIFY UNLISTEN CHECKPOINT DISCARD DEALLOCATE CLOSE',
);
const WRITES = words('INSERT UPDATE DELETE MERGE INTO');
const QUERIES = words('SELECT WITH VALUES TABLE (');
const NONTRANSACTIONAL = words('VACUUM REINDEX CLUSTER');
const DEFINES = words('CREATE ALTER DROP');
const GLOBAL_OBJECTS = words('DATABASE TABLESPACE SYSTEM SUBSCRIPTION');

/** What may stand before a parenthesis in a read: keywords, types, and common functions that only compute. */
const HARMLESS = words(`SELECT FROM JOIN LATERAL ON USING WHERE AND OR NOT IN ANY ALL SOME EXISTS AS
  MATERIALIZED VALUES ROW ARRAY BY HAVING DISTINCT UNION INTERSECT EXCEPT CASE WHEN THEN ELSE BETWEEN
  LIKE ILIKE LIMIT OFFSET OVER FILTER GROUP CAST EXTRACT COALESCE NULLIF GREATEST LEAST NUMERIC VARCHAR
  TIMESTAMP COUNT SUM MIN MAX AVG BOOL_AND BOOL_OR ARRAY_AGG STRING_AGG JSON_AGG JSONB_AGG TO_JSON
  TO_JSONB ROW_TO_JSON JSON_BUILD_OBJECT JSONB_BUILD_OBJECT JSON_BUILD_ARRAY JSONB_BUILD_ARRAY
  ROW_NUMBER RANK UNNEST LOWER UPPER LENGTH CONCAT SUBSTRING TRIM ABS ROUND NOW DATE_TRUNC VERSION
  CURRENT_SETTING`);
const NAME = /^["A-Z_\x80-\uffff]/;

export function kindOf(tokens: readonly string[]): Kind {
  const [first, second, third] = tokens;
  if (QUERIES.has(first)) return tokens.some(mayWrite) ? 'write' : 'read';
  if (first === 'BEGIN' || first === 'START') return 'begin';
  if (ENDS.has(first)) return 'end';
  if (first === 'PREPARE' && second === 'TRANSACTION' && third === "'") return 'end';
  if (SETTINGS.has(first)) return 'setting';
  if (first === 'CALL' || first === 'DO') return 'routine';
  if (NONTRANSACTIONAL.has(first)) return 'nontransactional';
  if (!DEFINES.has(first)) return 'write';
  return GLOBAL_OBJECTS.has(second) || tokens.includes('CONCURRENTLY')
    ? 'nontransactional'
    : 'write';
}

export function touchesData(kind: Kind): boolean {
  return kind !== 'begin' && kind !== 'end' && kind !== 'setting';
}

function mayWrite(token: string, at: number, tokens: readonly string[]): boolean {
  if (WRITES.has(token)) return true;
  const isCall = tokens[at + 1] === '(' && NAME.test(token);
  return isCall && (!HARMLESS.has(token) || tokens[at - 1] === '.');
}
