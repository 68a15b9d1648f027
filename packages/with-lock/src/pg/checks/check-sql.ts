import type { PgError } from '../pg-shapes.js';

/** A row that must have this token. */
export interface Expectation {
  readonly row: string;
  readonly token: string;
}

const STALE = 'the lock has passed to a later holder than ';
const OLD_SNAPSHOT = 'the snapshot does not show the lock of ';
const FAILURE = new RegExp(`(${STALE}|${OLD_SNAPSHOT})([0-9a-f-]{36})`);
const ARGUMENT = 'nestjs_with_lock.check';
const UNDEFINED_TABLE = '42P01';
const SERIALIZATION_FAILURE = '40001';

/** Why a check failed. */
export interface Verdict {
  /** That of the stake that failed, if the server has said which. */
  readonly token: string | undefined;
  readonly reason: string;
}

/**
 * The statements that fail unless each row has its token, and otherwise lock the rows until the
 * transaction ends. The lock is what makes the next claim wait for the commit. It is a shared one,
 * since a holder may use two connections.
 *
 * @param table Nothing if the server was read-only, so that nobody has claimed anything.
 * @param willWrite Whether a read-only transaction would fail anyway. It can't lock a row.
 */
export function checkSql(
  expected: readonly Expectation[],
  table: string | undefined,
  willWrite: boolean,
): string[] {
  if (willWrite && table !== undefined) {
    const rows = expected.map(({ row, token }) => `('${row}'::uuid, '${token}'::uuid)`).join();
    return [plainCheck(rows, table)];
  }
  // The block's text never changes, or each check would be a new entry in pg_stat_statements.
  const pairs = expected.map(({ row, token }) => `{${row},${token}}`).join();
  return [`SELECT set_config('${ARGUMENT}', '{${pairs}}', true)`, checkUnlessReadOnly(table)];
}

/** The same for one row and a statement that will write. It takes the row and the token as values. */
export function preparedCheckSql(table: string): string {
  return plainCheck('($1::uuid, $2::uuid)', table);
}

/** Nothing if the error says nothing about the lock, as when the server is shutting down. */
export function verdictOf({ message, code, routine }: PgError): Verdict | undefined {
  const [, words, token] = FAILURE.exec(message) ?? [];
  const refused = 'PostgreSQL refused its statement, because';
  if (words === OLD_SNAPSHOT) {
    const reason =
      `${refused} the transaction's snapshot is older than the lock, or a later holder has begun. ` +
      'Above READ COMMITTED, take every lock before the first statement';
    return { token, reason };
  }
  if (words || (code === SERIALIZATION_FAILURE && routine === 'ExecLockRows'))
    return {
      token,
      reason: `${refused} a later holder has begun, or the server has crashed or failed over`,
    };
  return code === UNDEFINED_TABLE
    ? { token, reason: `${refused} the fence's table is gone` }
    : undefined;
}

const FAILURE_TEXT = `CASE current_setting('transaction_isolation') WHEN 'read committed' THEN '${STALE}' ELSE '${OLD_SNAPSHOT}' END`;

/** SQL has no way to raise an error, so this casts the error's text to a number. */
function plainCheck(rows: string, table: string): string {
  return (
    `SELECT coalesce((SELECT '0'::text FROM ${table} WHERE key = k AND holder = h FOR SHARE), ` +
    `${FAILURE_TEXT} || h)::int FROM (VALUES ${rows}) AS expected (k, h)`
  );
}

function checkUnlessReadOnly(table: string | undefined): string {
  const lock = table
    ? `PERFORM FROM ${table} WHERE key = pair[1] AND holder = pair[2] FOR SHARE;`
    : '';
  const block = `DECLARE pair uuid[]; BEGIN
    IF current_setting('transaction_read_only') = 'on' THEN RETURN; END IF;
    FOREACH pair SLICE 1 IN ARRAY current_setting('${ARGUMENT}')::uuid[] LOOP
      ${lock}
      IF NOT FOUND THEN RAISE '%', ${FAILURE_TEXT} || pair[2]; END IF;
    END LOOP;
  END`;
  // The table's name may hold anything, a dollar quote too.
  return `DO E'${block.replace(/['\\]/g, '$&$&')}'`;
}
