// The bodies of the fence's functions, in PL/pgSQL. They are patterns for format(): %1$s stands for
// the table, %2$s for its side table, and %3$L for the table's name as a string.
// docs/architecture.md explains the protocol, and model/fence.pml checks it.

/** How long a row is kept after its claim, in milliseconds. */
export const ROW_LIFETIME = 60_000;
export const ROWS_IN_A_SWEEP = 400;

/** The error codes of the functions. The detail of each has the key's row, and then any other facts. */
export const CODES = {
  /** The row is not the holder's. It may have been swept. */
  unclaimed: 'WL001',
  /** Another holder has a fence that is no lower. The facts are its token, and the age of its claim. */
  overtaken: 'WL002',
  /** An earlier holder's transaction is still open. The facts are the pids of the backends in the way. */
  blocked: 'WL003',
  oldSnapshot: 'WL004',
  /** The search path now has a table that comes before this one. */
  displaced: 'WL005',
} as const;

const LIFETIME = `interval '${ROW_LIFETIME} ms'`;
const STAMP = `(date_part('epoch', held.expires_at) * 1e6)::bigint`;

/**
 * The side table's row with this key has the time since which no row of the main table has been
 * lost to a crash or an early deletion. Both of those remove this row too.
 */
const INTACT_SINCE_KEY = `'${'0'.repeat(32)}'::uuid`;

/** That row counts only if the main table is still the same file, and nobody is deleting the row. */
const IS_VALID_INTACT_SINCE = `key = ${INTACT_SINCE_KEY} AND fence = pg_relation_filenode(%3$L)::bigint AND xmax = 0`;

const CLAIM_RESULT = `concat(${STAMP}, ' ',
          coalesce((SELECT date_part('epoch', clock_timestamp() - expires_at) FROM %2$s WHERE ${IS_VALID_INTACT_SINCE} LIMIT 1), 0))`;

/**
 * The first halves of our advisory locks, 'wlk1' to 'wlk3' in ASCII. `IN_USE` only shows who has a
 * key's row. A side connection takes the other two, for its key and for its holder's token.
 */
const [IN_USE, SIDE_BY_KEY, SIDE_BY_TOKEN] = [0x776c6b31, 0x776c6b32, 0x776c6b33];

const advisoryLocks = (kind: number, id: string): string =>
  `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = ${kind} AND objid = ${id}::oid
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

/** The functions run as their owner, so they look at the rights of whoever has logged in. */
const IS_PERMITTED = `(has_table_privilege(session_user, %3$L::regclass, 'UPDATE') OR pg_has_role(session_user, current_user, 'MEMBER'))`;
const IS_READ_COMMITTED = `current_setting('transaction_isolation') = 'read committed'`;

const OTHERS_SIDE_CONNECTIONS = `${advisoryLocks(SIDE_BY_KEY, 'uuid_hash(own_key)')}
        EXCEPT ${advisoryLocks(SIDE_BY_TOKEN, 'uuid_hash(token)')}`;

const REFUSE_OLD_SNAPSHOT = `IF is_late AND NOT ${IS_READ_COMMITTED} THEN RAISE SQLSTATE '${CODES.oldSnapshot}' USING DETAIL = own_key; END IF;`;
const REFUSE_FOR_OTHER = `RAISE SQLSTATE '${CODES.overtaken}' USING MESSAGE = 'the lock has passed to a later holder',
          DETAIL = concat_ws(' ', own_key, other.holder, date_part('epoch', clock_timestamp() + ${LIFETIME} - other.expires_at) * 1000);`;

/** The names and types of the arguments of `ENTER`. One more follows them, `displaced_by`. */
export const PARAMETERS = [
  // 'check', 'claim', or 'first claim', which does not look for a row of this holder's first.
  ['step', 'text'],
  ['own_key', 'uuid'],
  ['token', 'uuid'],
  ['own_fence', 'bigint'],
  // The stamp that the holder's last claim gave. A check accepts no other.
  ['known_stamp', 'bigint'],
  // The token of an earlier holder whose row may be replaced, though its fence is higher.
  ['earlier_holder', 'uuid'],
  // On a side connection, the id of the transaction that has the row.
  ['beside', 'bigint'],
  // The transaction has read before this, so its snapshot may lack the last holder's writes.
  ['is_late', 'boolean'],
  // How many rows the app's transaction has locked with this one, or 0 in a transaction of our own.
  ['place', 'integer'],
  ['wait', 'integer'],
] as const;

/**
 * Claims or checks one key's row, and keeps later holders waiting until the transaction ends.
 * PL/pgSQL prepares each expression anew in each transaction, so the usual path has few of them.
 *
 * A claim inside a transaction of the app locks the row until the commit. Another connection of the
 * same holder can neither see nor lock that row meanwhile. It is a side connection:
 *
 * 1. It takes advisory locks, for which other holders wait in place of the row.
 * 2. It makes sure that the claim's transaction is still in progress.
 * 3. It adds a row to the side table, which refuses earlier holders if the claim is rolled back.
 */
export const ENTER = `DECLARE
  has_waited boolean;
  result text;
  writer xid;
  other record;
BEGIN
  IF current_setting('transaction_read_only') = 'on' OR NOT ${IS_PERMITTED} OR to_regclass(displaced_by) IS NOT NULL OR NOT ${IS_READ_COMMITTED} THEN
    -- Nothing that lasts can be written here, and no row can be locked.
    IF current_setting('transaction_read_only') = 'on' THEN RETURN NULL; END IF;
    IF NOT ${IS_PERMITTED} THEN RAISE insufficient_privilege; END IF;
    IF to_regclass(displaced_by) IS NOT NULL THEN RAISE SQLSTATE '${CODES.displaced}'; END IF;
    -- A snapshot that was made before a wait misses what was waited for, so even a short wait must show.
    PERFORM set_config('lock_timeout', '1ms', true);
  END IF;

  -- It waits a little at a time and then begins anew, since the row may have become ours meanwhile.
  LOOP BEGIN
    IF txid_status(beside) = 'in progress' THEN
      -- This is a side connection. Another transaction of this holder has the row, so two advisory locks stand in for it.
      IF place * 4 > current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int THEN
        RAISE program_limit_exceeded USING MESSAGE = 'the fence can''t use a second connection beside a transaction that has so many keys',
          HINT = 'Make the statement in that transaction, or take the locks before it begins.';
      END IF;
      PERFORM pg_advisory_xact_lock_shared(${SIDE_BY_TOKEN}, uuid_hash(token)), pg_advisory_xact_lock_shared(${SIDE_BY_KEY}, uuid_hash(own_key));
      -- If that transaction ended before we had the locks, a later holder may have got in. So start again.
      IF txid_status(beside) <> 'in progress' THEN RAISE lock_not_available; END IF;
      ${REFUSE_OLD_SNAPSHOT}
      -- If its claim is rolled back, this row still shuts earlier holders out.
      INSERT INTO %2$s SELECT own_key, token, own_fence, clock_timestamp() + ${LIFETIME}
        WHERE NOT EXISTS (SELECT FROM %2$s WHERE key = own_key AND holder = token);
      RETURN 0;
    END IF;

    IF step = 'check' THEN
      -- A row with our token and another stamp is from a claim that the driver does not trust yet.
      SELECT '0' INTO result FROM %1$s AS held WHERE key = own_key AND holder = token AND ${STAMP} = known_stamp FOR SHARE;
    ELSIF step = 'claim' OR has_waited THEN
      SELECT ${CLAIM_RESULT} INTO result FROM %1$s AS held WHERE key = own_key AND holder = token FOR SHARE;
    END IF;
    IF result IS NULL THEN
      IF is_late OR step = 'check' THEN
        ${REFUSE_OLD_SNAPSHOT}
        IF step = 'check' THEN RAISE SQLSTATE '${CODES.unclaimed}' USING DETAIL = own_key; END IF;
      END IF;
      INSERT INTO %1$s AS held VALUES (own_key, token, own_fence, clock_timestamp() + ${LIFETIME})
        ON CONFLICT (key) DO UPDATE
        SET holder = token, fence = own_fence, expires_at = CASE held.holder WHEN token THEN held.expires_at ELSE excluded.expires_at END
        WHERE held.fence < own_fence OR held.holder = token OR held.holder = earlier_holder
        RETURNING ${CLAIM_RESULT}, held.xmin INTO result, writer;
      IF NOT FOUND THEN
        SELECT * INTO other FROM %1$s WHERE key = own_key;
        ${REFUSE_FOR_OTHER}
      END IF;
    END IF;

    -- Wait for the side connections of other holders, and then look for their side rows.
    IF NOT (pg_try_advisory_lock(${SIDE_BY_KEY}, uuid_hash(own_key)) AND pg_advisory_unlock(${SIDE_BY_KEY}, uuid_hash(own_key))) THEN
      IF EXISTS (${OTHERS_SIDE_CONNECTIONS}) THEN
        PERFORM pg_sleep(0.01);
        RAISE lock_not_available;
      END IF;
    END IF;
    IF place = 0 AND step <> 'check' THEN RETURN result; END IF;

    SELECT * INTO other FROM %2$s WHERE key = own_key AND fence >= own_fence AND holder <> token AND holder IS DISTINCT FROM earlier_holder;
    IF FOUND THEN
      ${REFUSE_FOR_OTHER}
    ELSIF has_waited THEN
      IF NOT ${IS_READ_COMMITTED} THEN
        RAISE serialization_failure USING MESSAGE = 'could not serialize access: the last holder of the lock ended after this snapshot';
      END IF;
    END IF;
    -- This lock blocks nobody. It tells a holder that has waited in vain which backend has its key. The server has room for only so many.
    IF (place > 16 OR pg_try_advisory_xact_lock_shared(${IN_USE}, uuid_hash(own_key))) AND writer IS NULL THEN RETURN result; END IF;
    -- xmin is the low half of the number of this block's subtransaction, which follows that of its parent.
    RETURN concat_ws(' ', result, txid_current() + ((writer::text::bigint - txid_current()) & 4294967295));
  EXCEPTION WHEN lock_not_available THEN
    has_waited := true;
    result := NULL;
    writer := NULL;
    PERFORM set_config('lock_timeout', '100ms', true);
    IF clock_timestamp() >= statement_timestamp() + wait * interval '1 ms' THEN
      RAISE SQLSTATE '${CODES.blocked}' USING MESSAGE = 'a transaction of an earlier holder of the lock is still open',
        DETAIL = concat_ws(' ', own_key, coalesce(
          (SELECT string_agg(pid::text, ' ') FROM (${advisoryLocks(IN_USE, 'uuid_hash(own_key)')}
            UNION (${OTHERS_SIDE_CONNECTIONS})) AS named WHERE pid <> pg_backend_pid()),
          (SELECT string_agg(DISTINCT pid::text, ' ') FROM pg_locks WHERE relation = %3$L::regclass AND pid <> pg_backend_pid())));
    END IF;
  END; END LOOP;
END`;

/**
 * Looks at the rows that follow the given key, and removes those that have expired. It gives how many
 * those were, and the key to go on from. A long holder of release 0.3 prolongs its row with a second one.
 */
export const SWEEP = `DECLARE
  last uuid;
  removed integer;
BEGIN
  IF NOT ${IS_PERMITTED} THEN RAISE insufficient_privilege; END IF;
  SELECT key INTO last FROM %1$s WHERE key > after ORDER BY key OFFSET ${ROWS_IN_A_SWEEP} LIMIT 1;
  DELETE FROM %1$s WHERE key = ANY (ARRAY(
    SELECT key FROM %1$s AS swept WHERE key > after AND key <= coalesce(last, '${'f'.repeat(32)}') AND expires_at < now()
      AND (SELECT expires_at >= now() FROM %1$s WHERE key = swept.holder) IS NOT TRUE
    FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS removed = ROW_COUNT;
  DELETE FROM %2$s WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM %2$s AS side WHERE key >= ${INTACT_SINCE_KEY}
      AND CASE key WHEN ${INTACT_SINCE_KEY} THEN NOT (${IS_VALID_INTACT_SINCE})
        -- A side row must outlast the row of any holder that it shuts out.
        ELSE expires_at < now() AND (SELECT fence < side.fence FROM %1$s WHERE key = side.key) IS NOT TRUE END
    LIMIT ${10 * ROWS_IN_A_SWEEP} FOR UPDATE SKIP LOCKED));
  -- Put back the row that says since when the table is intact. It needs the trigger, which deletes it when that ends.
  INSERT INTO %2$s SELECT ${INTACT_SINCE_KEY}, ${INTACT_SINCE_KEY}, pg_relation_filenode(%3$L)::bigint, clock_timestamp()
    WHERE NOT EXISTS (SELECT FROM %2$s WHERE key = ${INTACT_SINCE_KEY})
      AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = %3$L::regclass AND tgname = 'with_lock_forget' AND tgenabled <> 'D');
  RETURN concat_ws(' ', removed, last);
END`;

/** Runs when a row is removed before its time, as release 0.3 does with its own. */
export const FORGET = `BEGIN
  DELETE FROM %2$s WHERE key = ${INTACT_SINCE_KEY};
  RETURN NULL;
END`;
