import { ENTER, FORGET, PARAMETERS, SWEEP } from './functions.js';
import { readTable, type FenceOptions, type TableName } from './options.js';

/** The fence's own schema. Tools that compare or drop `public` don't see it. */
export const HOME = 'with_lock';

/**
 * What ends the names of a table's functions and side table, given its `pg_class` and `pg_namespace`.
 * A release that changes the functions raises the number, so that it can run beside this one.
 */
export const SUFFIX = `'_1_' || left(encode(sha256(convert_to(nspname || '.' || relname, 'UTF8')), 'hex'), 12)`;

/** The SQL that creates the fence's table and functions, for a migration. It is one statement, and may be run again. */
export function fenceTableSql(options: FenceOptions = {}): string {
  return installSql(readTable(options));
}

/**
 * The tables are unlogged on purpose. A crash or a failover empties them, and the functions notice that.
 * A logged table could come back with an earlier holder in it.
 */
export function installSql({ schema, name }: TableName): string {
  return `DO $install$ DECLARE
  given_schema text := ${schema === undefined ? 'NULL' : literal(schema)};
  given_name text := ${literal(name)};
  main text;
  sides text;
  home text;
  suffix text;
  owner text;
  made text;
  routine record;
BEGIN
  PERFORM pg_advisory_xact_lock(${0x776c6b30}, 0);
  given_schema := coalesce(given_schema, (SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = given_name AND pg_table_is_visible(pg_class.oid)));
  -- A role that may not create in our schema makes do with the one that has the table.
  home := CASE WHEN coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = '${HOME}'),
    has_database_privilege(current_database(), 'CREATE')) THEN '${HOME}' ELSE coalesce(given_schema, current_schema(), '${HOME}') END;
  given_schema := coalesce(given_schema, home);
  FOR made IN SELECT unnest(ARRAY[home, given_schema]) EXCEPT SELECT nspname FROM pg_namespace LOOP
    EXECUTE format('CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC', made);
  END LOOP;

  main := format('%I.%I', given_schema, given_name);
  SELECT ${SUFFIX} INTO suffix FROM (VALUES (given_schema, given_name)) AS given (nspname, relname);
  sides := format('%I.%I', home, 'sides' || suffix);
  -- The policy keeps a table usable where row-level security is forced on all of them.
  FOR made IN SELECT one FROM unnest(ARRAY[main, sides]) AS one WHERE to_regclass(one) IS NULL LOOP
    EXECUTE format('CREATE UNLOGGED TABLE %1$s (key uuid NOT NULL, holder uuid NOT NULL, fence bigint NOT NULL, expires_at timestamptz NOT NULL);
      CREATE POLICY with_lock ON %1$s USING (true);' ||
      CASE made WHEN main THEN 'ALTER TABLE %1$s ADD PRIMARY KEY (key)' ELSE 'CREATE INDEX ON %1$s (key)' END, made);
  END LOOP;

  SELECT relowner::regrole INTO owner FROM pg_class WHERE oid = main::regclass;
  FOR routine IN SELECT format('%I.%I', home, stem || suffix) AS name, * FROM (VALUES
    ('enter', '${PARAMETERS.map((parameter) => parameter.join(' ')).join(', ')}, displaced_by text', 'text', $body$${ENTER}$body$),
    ('sweep', 'after uuid', 'text', $body$${SWEEP}$body$),
    ('forget', '', 'trigger', $body$${FORGET}$body$)
  ) AS given (stem, parameter, result, body) LOOP
    made := format('%s(%s)', routine.name, routine.parameter);
    CONTINUE WHEN to_regproc(routine.name) IS NOT NULL;
    -- A plan that was made while a table was nearly empty would go on reading all of it.
    EXECUTE format('CREATE FUNCTION %1$s RETURNS %2$s LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
      SET lock_timeout = 100 SET enable_seqscan = off AS %3$L; GRANT EXECUTE ON FUNCTION %1$s TO PUBLIC',
      made, routine.result, format(routine.body, main, sides, main));
    -- Whoever owns the table can put a trigger on it, so the functions get no more rights than that role has.
    CONTINUE WHEN owner = quote_ident(current_user);
    BEGIN
      EXECUTE format('GRANT CREATE ON SCHEMA %1$I TO %2$s; ALTER TABLE %3$s OWNER TO %2$s; ALTER FUNCTION %4$s OWNER TO %2$s', home, owner, sides, made);
    EXCEPTION WHEN insufficient_privilege THEN END;
  END LOOP;

  -- Without it the fence is as safe, but asks Redis once more for each holder.
  IF has_table_privilege(main, 'TRIGGER') AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = main::regclass AND tgname = 'with_lock_forget') THEN
    EXECUTE format('CREATE TRIGGER with_lock_forget AFTER DELETE ON %s FOR EACH ROW WHEN (OLD.expires_at >= now()) EXECUTE FUNCTION %I.%I()',
      main, home, 'forget' || suffix);
  END IF;
END $install$;`;
}

/** Only letters, digits and `_` stand as they are. So a name can end no quote, and no ORM finds a placeholder in it. */
export function literal(text: string): string {
  const escape = (character: string): string =>
    `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`;
  return `E'${text.replace(/\W/gu, escape)}'`;
}
