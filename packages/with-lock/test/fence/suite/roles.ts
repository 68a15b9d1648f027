import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { fenced, fenceTableSql } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { Sequelize } from 'sequelize';
import { failureOf } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, inTransaction, read, TABLE, write } from '../support/fence-stage.js';

export function roles(stage: FenceStage): void {
  /** A role that owns a new database, as on a hosted PostgreSQL. */
  async function owner(attributes?: string) {
    const database = await stage.database();
    const role = await stage.role(database, attributes);
    await database.admin.query(`ALTER DATABASE ${database.name} OWNER TO ${role.name}`);
    return { database, role, locks: await stage.app() };
  }

  it('needs no connection but the one that a role may have, even after a refusal', async () => {
    const { role, locks } = await owner('CONNECTION LIMIT 1');
    const client = await stage.connect(stage.pool({ connectionString: role.url }));
    await stage.loseLock(locks, async () => {
      await stage.overtake('key', () => add(client, 1));
      await failureOf(write(client, 100), LockLostError);
    });
    await locks.withLock('key', () => add(client, 1));
    expect(await read(client)).toBe(2);
  });

  it("goes on when the password that Sequelize's beforeConnect gave has expired", async () => {
    const { database, role, locks } = await owner();
    const sequelize = new Sequelize(role.url.replace('secret', 'none'), {
      dialectModule: fenced(pg),
      logging: false,
      hooks: { beforeConnect: (config) => void (config.password = 'secret') },
    });
    stage.afterTest(() => sequelize.close());
    await sequelize.authenticate();
    await database.admin.query(`ALTER ROLE ${role.name} VALID UNTIL '2000-01-01'`);
    await locks.withLock('key', () => sequelize.query('UPDATE wallets SET balance = 1'));
    expect(await read(database.admin)).toBe(1);
  });

  it('runs and fences under SET LOCAL ROLE, with row-level security forced on every table', async () => {
    const { database, role, locks } = await owner();
    const tenant = await stage.role(database);
    const pool = stage.pool({ connectionString: role.url });
    await locks.withLock('key', () => read(pool));
    await database.admin.query(`GRANT ${tenant.name} TO ${role.name};
      DO $$ DECLARE one regclass; BEGIN
        FOR one IN SELECT oid FROM pg_class WHERE relkind = 'r' AND oid >= 16384 LOOP
          EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY tenant ON %1$s USING (%1$L = ''wallets'' AND current_user = ''${tenant.name}'')', one);
        END LOOP;
      END $$`);
    const asTenant = (work: (client: pg.PoolClient) => Promise<unknown>) =>
      inTransaction(pool, (client) =>
        client.query(`SET LOCAL ROLE ${tenant.name}`).then(() => work(client)),
      );
    await asTenant((client) => locks.withLock('key', () => add(client, 1)));
    await stage.loseLock(locks, async () => {
      await asTenant((client) => add(client, 1));
      await stage.overtake('key', () => asTenant(read));
      await failureOf(
        asTenant((client) => write(client, 100)),
        LockLostError,
      );
    });
    expect(await read(database.admin)).toBe(2);
  });

  it.each([undefined, 'locks.fences'])(
    'lets a role that may create nothing read, and gives it the SQL that a write needs, for the table %s',
    async (table) => {
      const [locks, database] = [await stage.app(), await stage.database()];
      await database.admin.query('REVOKE CREATE ON SCHEMA public FROM PUBLIC');
      const role = await stage.role(database);
      const pool = stage.pool({ connectionString: role.url }, { table });
      const deposit = () =>
        inTransaction(pool, (client) => locks.withLock('key', () => add(client, 1)));
      const followAdvice = async () => {
        const { message } = await failureOf(deposit(), Error);
        await database.admin.query(message.slice(message.indexOf('\n')));
        await deposit();
        return message;
      };

      await locks.withLock('key', () => pool.query('SELECT pg_sleep(0), * FROM wallets'));
      expect(await followAdvice()).toContain(fenceTableSql({ table }));
      await database.admin.query(`REVOKE UPDATE ON ${table ?? TABLE} FROM ${role.name}`);
      await expect(deposit()).rejects.toThrow(/try again/);
      expect(await followAdvice()).toMatch(/may not use the fence's table/);
      expect(await read(database.admin)).toBe(2);
    },
  );

  it('makes do with the search path, for a role that may create no schema', async () => {
    const [locks, database] = [await stage.app(), await stage.database()];
    const role = await stage.role(database);
    await database.admin.query(`GRANT CREATE ON SCHEMA public TO ${role.name}`);
    await locks.withLock('key', () => add(stage.pool({ connectionString: role.url }), 1));
    expect(await stage.rows('public.with_lock_fences', database.admin)).toBe(1);
  });

  it('serves no role that may not use the table, and refuses a write that rests on its read', async () => {
    const [locks, database] = [await stage.app(), await stage.database()];
    const writer = stage.pool({ connectionString: database.url });
    const reader = stage.pool({ connectionString: (await stage.role(database)).url });
    await locks.withLock('key', () => add(writer, 1));
    const { rows } = await reader.query(
      `SELECT oid::regproc AS name FROM pg_proc WHERE proname LIKE 'enter\\_%'`,
    );
    const call = `SELECT ${rows[0].name}('claim', gen_random_uuid(), gen_random_uuid(), 1, 0, NULL, NULL, false, 0, 1, NULL)`;
    await expect(reader.query(call)).rejects.toMatchObject({ code: '42501' });

    const copy = (to: pg.Pool) =>
      locks.withLock('key', async () => write(to, (await read(reader)) + 1));
    expect((await failureOf(copy(writer), LockLostError)).detail).toMatch(
      /as a role that could not/,
    );
    await copy(stage.pool());
    expect([await read(writer), await stage.balance()]).toEqual([1, 2]);
  });

  it("gives the functions of a role's table no more rights than that role has", async () => {
    const database = await stage.database();
    const role = await stage.role(database);
    await database.admin
      .query(`CREATE TABLE with_lock_fences (key uuid PRIMARY KEY, holder uuid, fence bigint, expires_at timestamptz);
      ALTER TABLE with_lock_fences OWNER TO ${role.name}; ${fenceTableSql()} ${fenceTableSql()}`);
    const owners = `SELECT DISTINCT proowner::regrole::text AS name FROM pg_proc WHERE pronamespace = 'with_lock'::regnamespace`;
    expect((await database.admin.query(owners)).rows).toEqual([{ name: role.name }]);
    await (
      await stage.app()
    ).withLock('key', () => add(stage.pool({ connectionString: role.url }), 1));
    expect(await read(database.admin)).toBe(1);
  });
}
