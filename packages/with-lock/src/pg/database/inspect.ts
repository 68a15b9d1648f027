import type { PgError } from '../wire/pg-shapes.js';
import type { Reply, Sql, Wire } from '../wire/wire.js';
import { FenceTable } from './fence-table.js';
import { PARAMETERS } from './functions.js';
import { HOME, installSql, literal, SUFFIX } from './install.js';
import type { TableName } from './options.js';

export interface ReadyDatabase {
  readonly is: 'ready';
  readonly table: FenceTable;
  /** The SQL that claims or checks one key's row. It takes `PARAMETERS`. */
  readonly enterOne: string;
  /** The same for several keys. It takes an array for each parameter, and gives a row for each key. */
  readonly enterAll: string;
}

/** What one connection has found out about its database. */
export type DatabaseStatus =
  | ReadyDatabase
  | { readonly is: 'standby' }
  /** The error says what to do. `tableId` is as in `FenceTable`. */
  | { readonly is: 'refused'; readonly tableId: string; readonly error: Error };

/**
 * Finds the table and its functions in the catalog. The arguments are SQL literals. With no schema
 * given, a table on the search path comes first, since that is the one that release 0.3 uses.
 */
const catalogSql = (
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

/** What `catalogSql` gives. `schema` is null if there is no table, and `home` if it has no functions. */
interface CatalogInfo {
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
  /** The table that a process of 0.3 would create. Once that exists, it must be used in place of this one. */
  readonly displacedBy: string | null;
}

/** Undoes what the app has set on this connection, so that all connections find the same table. */
const AS_AT_LOGIN = ['SET LOCAL role TO DEFAULT', 'SET LOCAL search_path TO DEFAULT'];
const UNDO = ['ROLLBACK TO with_lock', 'RELEASE with_lock'];
/**
 * It names both modes, since the role's defaults may differ. A claim writes, and must be able to
 * wait for a row, which fails above READ COMMITTED.
 */
export const BEGIN: Sql = {
  text: 'BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE',
  isCommon: true,
};
export const COMMIT: Sql = { text: 'COMMIT', isCommon: true };

/** Finds the table and its functions. Where no transaction is open, it creates what is missing. */
export async function inspect(wire: Wire, given: TableName): Promise<DatabaseStatus> {
  let info = await readCatalog(wire, given);
  const table = { name: given.name, schema: info.schema ?? given.schema };
  let refusal: PgError | undefined;
  if (!info.isStandby && !info.home && info.mayUse !== false && wire.status === 'I') {
    const install = [...AS_AT_LOGIN, 'SET LOCAL lock_timeout = 5000', installSql(table)];
    refusal = (await runInTransaction(wire, install)).error;
    info = await readCatalog(wire, given);
  }
  const { id, home, role, mayUse, mayCall, quotedName } = info;
  wire.isDirect = info.pid === wire.announcedPid;
  if (info.isStandby) return { is: 'standby' };
  if (home && mayUse && mayCall) return readyFrom(info);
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

function readyFrom({ id, home, suffix, displacedBy }: CatalogInfo): ReadyDatabase {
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
export async function runInTransaction(
  wire: Wire,
  statements: readonly Sql[],
  begin = BEGIN,
): Promise<Reply> {
  const reply = await wire.roundTrip([begin, ...statements, 'COMMIT']);
  if (wire.status !== 'I') await wire.roundTrip(['ROLLBACK']);
  return reply;
}

async function readCatalog(wire: Wire, { name, schema }: TableName): Promise<CatalogInfo> {
  const statements = [...AS_AT_LOGIN, catalogSql(literal(name), schema ? literal(schema) : 'NULL')];
  const { results, error } = await (wire.status === 'I'
    ? runInTransaction(wire, statements, 'BEGIN ISOLATION LEVEL READ COMMITTED')
    : wire.roundTrip(['SAVEPOINT with_lock', ...statements, ...UNDO]));
  if (error) throw error;
  return JSON.parse(String(results[0])) as CatalogInfo;
}
