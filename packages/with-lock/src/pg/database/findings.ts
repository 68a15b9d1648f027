import type { PgError } from '../wire/pg-shapes.js';
import type { Reply, Sql, Wire } from '../wire/wire.js';
import { FenceTable } from './fence-table.js';
import { PARAMETERS } from './functions.js';
import { HOME, installSql, literal, SUFFIX } from './install.js';
import type { TableName } from './table.js';

export interface Ready {
  readonly is: 'ready';
  readonly table: FenceTable;
  /** It takes the arguments for one key. */
  readonly enterOne: string;
  /** It takes an array for each argument, and gives a row for each key. */
  readonly enterAll: string;
}

/** What one connection has found out about its database. */
export type Findings =
  | Ready
  | { readonly is: 'standby' }
  /** The error says what to do. `tableId` is as in `FenceTable`. */
  | { readonly is: 'refused'; readonly tableId: string; readonly error: Error };

/**
 * It takes SQL for the table's name and schema, and reads only the catalog. With no schema given, a table
 * on the search path comes first, since that is the one that release 0.3 uses.
 */
const lookSql = (
  name: string,
  schema: string,
): string => `SELECT json_build_object('isStandby', pg_is_in_recovery(), 'role', quote_ident(session_user), 'pid', pg_backend_pid(),
    'id', concat_ws('/', date_part('epoch', pg_postmaster_start_time()), current_database(), main.oid),
    'schema', main.nspname, 'quotedName', quote_ident(main.nspname) || '.' || quote_ident(${name}), 'suffix', suffix,
    'mayUse', has_table_privilege(session_user, main.oid, 'UPDATE') OR pg_has_role(session_user, relowner, 'MEMBER'),
    'home', quote_ident(enter.nspname), 'mayCall', has_schema_privilege(pronamespace, 'USAGE'),
    'displacedBy', CASE WHEN ${schema} IS NULL AND main.nspname = '${HOME}' AND current_schema() <> '${HOME}'
      AND has_schema_privilege(proowner, current_schema(), 'USAGE') THEN format('%I.%I', current_schema(), ${name}) END)
  FROM (SELECT) AS always
  LEFT JOIN (SELECT c.oid, relowner, nspname, ${SUFFIX} AS suffix FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = ${name} AND (nspname = coalesce(${schema}, '${HOME}') OR ${schema} IS NULL AND pg_table_is_visible(c.oid))
    ORDER BY nspname = '${HOME}' LIMIT 1) AS main ON true
  LEFT JOIN LATERAL (SELECT nspname, pronamespace, proowner FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
    WHERE proname = ('enter' || suffix)::name AND prosecdef AND nspname IN ('${HOME}', main.nspname)
      AND EXISTS (SELECT FROM pg_class WHERE relname = ('sides' || suffix)::name AND relnamespace = n.oid)
    ORDER BY nspname <> '${HOME}' LIMIT 1) AS enter ON true`;

/** What `lookSql` gives. `schema` is null if there is no table, and `home` if it has no functions. */
interface Seen {
  readonly isStandby: boolean;
  readonly role: string;
  readonly pid: number;
  readonly id: string;
  readonly schema: string | null;
  readonly quotedName: string | null;
  readonly suffix: string;
  readonly mayUse: boolean | null;
  readonly home: string | null;
  readonly mayCall: boolean | null;
  /** The table that a process of 0.3 would create, and that would then come first. */
  readonly displacedBy: string | null;
}

/** All connections must find the same table, whatever the app has set on each. */
const AS_AT_LOGIN = ['SET LOCAL role TO DEFAULT', 'SET LOCAL search_path TO DEFAULT'];
const UNDO = ['ROLLBACK TO with_lock', 'RELEASE with_lock'];
/** The role may be read-only by default. Above READ COMMITTED, a claim could not wait for a row. */
export const BEGIN: Sql = {
  text: 'BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE',
  isCommon: true,
};
export const COMMIT: Sql = { text: 'COMMIT', isCommon: true };

/** Finds the table and its functions. Where no transaction is open, it creates what is missing. */
export async function inspect(wire: Wire, given: TableName): Promise<Findings> {
  let seen = await look(wire, given);
  const table = { name: given.name, schema: seen.schema ?? given.schema };
  let refusal: PgError | undefined;
  if (!seen.isStandby && !seen.home && seen.mayUse !== false && wire.status === 'I') {
    const install = [...AS_AT_LOGIN, 'SET LOCAL lock_timeout = 5000', installSql(table)];
    refusal = (await inTransaction(wire, install)).error;
    seen = await look(wire, given);
  }
  const { id, home, role, mayUse, mayCall, quotedName } = seen;
  wire.isDirect = seen.pid === wire.announcedPid;
  if (seen.isStandby) return { is: 'standby' };
  if (home && mayUse && mayCall) return readyFrom(seen);
  const quoted = quotedName ?? `"${table.schema ?? HOME}"."${table.name}"`;
  const sql = [
    !home && installSql(table),
    home && !mayCall && `GRANT USAGE ON SCHEMA ${home} TO ${role};`,
    !mayUse && `GRANT SELECT, INSERT, UPDATE, DELETE ON ${quoted} TO ${role};`,
  ];
  const why = home
    ? `The role ${role} may not use the fence's table`
    : `The fence is not set up in this database (${refusal?.message ?? 'it could not be created here'})`;
  const message = `${why}, so nothing is written beneath a lock. Run this as a role that may:\n${sql.filter(Boolean).join('\n')}`;
  return { is: 'refused', tableId: id, error: new Error(message, { cause: refusal }) };
}

function readyFrom({ id, home, suffix, displacedBy }: Seen): Ready {
  const enter = (values: string[]): string =>
    `SELECT ${home}.enter${suffix}(${values.join()}, ${displacedBy ? literal(displacedBy) : 'NULL'})`;
  const names = PARAMETERS.map(([name]) => name);
  const arrays = PARAMETERS.map(([, type], at) => `$${at + 1}::${type}[]`);
  return {
    is: 'ready',
    table: FenceTable.of(id, `SELECT ${home}.sweep${suffix}($1)`),
    enterOne: enter(names.map((_, at) => `$${at + 1}`)),
    enterAll: `${enter(names)} FROM unnest(${arrays.join()}) AS given (${names.join()})`,
  };
}

/** Runs statements in a transaction of their own. */
export async function inTransaction(
  wire: Wire,
  statements: readonly Sql[],
  begin = BEGIN,
): Promise<Reply> {
  const reply = await wire.ask([begin, ...statements, 'COMMIT']);
  if (wire.status !== 'I') await wire.ask(['ROLLBACK']);
  return reply;
}

async function look(wire: Wire, { name, schema }: TableName): Promise<Seen> {
  const statements = [...AS_AT_LOGIN, lookSql(literal(name), schema ? literal(schema) : 'NULL')];
  const { results, error } = await (wire.status === 'I'
    ? inTransaction(wire, statements, 'BEGIN ISOLATION LEVEL READ COMMITTED')
    : wire.ask(['SAVEPOINT with_lock', ...statements, ...UNDO]));
  if (error) throw error;
  return JSON.parse(String(results[0])) as Seen;
}
