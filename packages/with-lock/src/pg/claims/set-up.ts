import { describeError } from '../../text.js';
import { createTableSql, sqlNameOf, type TableName } from '../table.js';
import type { OwnConnection } from './own-connection.js';

/** What a new connection of ours finds out. */
export interface Findings {
  /** With its schema, since the app's connections may change their search path. None on a replica. */
  readonly table: string | undefined;
  /** No pooler is in between, so a prepared statement is still there when it is next used. */
  readonly isDirect: boolean;
  readonly isReadCommitted: boolean;
}

const INSPECT = `SELECT pg_backend_pid()::text, current_setting('transaction_read_only'),
  current_setting('transaction_isolation'), to_regnamespace($2)::text, quote_ident(current_user),
  (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass($1)),
  (SELECT bool_and(has_table_privilege(to_regclass($1), privilege))
    FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege)::text`;

/** Finds the table, and creates it if need be. Where it may not, the error has the SQL. */
export async function setUp(connection: OwnConnection, table: TableName): Promise<Findings> {
  const name = sqlNameOf(table);
  let refusal: unknown;
  for (let hasTried = false; ; hasTried = true) {
    const [found = []] = await connection.query(INSPECT, [name, table.schema]);
    const [processId, readOnly, isolation, namedSchema, role, schema, mayUse] = found;
    const isDirect = processId === connection.processId;
    const isReadCommitted = isolation === 'read committed';
    if (readOnly === 'on') return { table: undefined, isDirect, isReadCommitted };
    if (mayUse === 'true') return { table: `${schema}.${table.name}`, isDirect, isReadCommitted };

    const grant = `GRANT SELECT, INSERT, UPDATE, DELETE ON ${name} TO ${role};`;
    if (schema)
      throw new Error(`The role may not use the fence's table. Have its owner run: ${grant}`);
    const lacksSchema = table.schema !== undefined && !namedSchema;
    const createSchema = lacksSchema ? `CREATE SCHEMA IF NOT EXISTS ${table.schema};\n` : '';
    const create = createSchema + createTableSql(table);
    if (hasTried) {
      const grantSchema = lacksSchema ? `\nGRANT USAGE ON SCHEMA ${table.schema} TO ${role};` : '';
      throw new Error(
        `The fence's table is missing, and could not be created (${describeError(refusal)}). ` +
          `Run this as a role that may:\n${create}${grantSchema}\n${grant}`,
        { cause: refusal },
      );
    }
    // Of several processes that try at once, all but one fail here, and then find the table.
    refusal = await connection.query(create).catch((error: unknown) => error);
  }
}
