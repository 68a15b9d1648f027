import { startMariaDb, type MariaDbServer } from '@app/dev-servers';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { createConnection, type Connection } from 'mysql2/promise';
import { LockError, RedisLockService, type LockOptions } from 'nestjs-with-lock';
import { DataSource } from 'typeorm';
import { allowNestjsCls } from '../../nest/support/require-esm.js';
import { failureOf, latch, untilWaiting } from '../../nest/support/stage.js';
import { isFree, times } from '../../support/observe.js';
import { MYSQL_ORMS } from '../../support/orms/index.js';
import { Orm, type Wallets } from '../../support/orms/orm.js';
import type { Bank } from '../support/bank.js';
import { Teller } from '../support/teller.js';

const LATE = /did not run: its transaction made a statement before it had the lock on "wallet:a"/;

export function describeSnapshots({ stage }: Bank) {
  describe('on MariaDB', () => {
    let server: MariaDbServer;
    let outsider: Connection;
    const committed = async () =>
      ((await outsider.query('SELECT balance FROM wallets ORDER BY id'))[0] as any[]).map(
        ({ balance }) => balance,
      );
    const setDefault = (level: string) =>
      outsider.query(`SET GLOBAL TRANSACTION ISOLATION LEVEL ${level}`);

    beforeAll(async () => {
      server = await startMariaDb();
      outsider = await createConnection(server.url);
      await outsider.query(
        'CREATE TABLE wallets (id varchar(9) PRIMARY KEY, balance integer NOT NULL)',
      );
    }, 60_000);
    beforeEach(() => outsider.query("REPLACE INTO wallets VALUES ('a', 0), ('b', 0)"));
    afterEach(() => setDefault('REPEATABLE READ'));
    afterAll(() => outsider.end().finally(() => server.stop()));

    async function bootOn(name: string) {
      const imports = [await (await MYSQL_ORMS[name]!()).onMysql(server.url)];
      const app = await stage.boot({ imports, providers: [Teller] });
      const [orm, teller] = [app.get(Orm), app.get(Teller)];
      /** Reads `b`, lets another caller deposit 10 in `a`, and then deposits 1 there. */
      const readThenLock = (transaction: Orm['transaction'] = (work) => orm.transaction(work)) => {
        const hasRead = latch();
        const rival = hasRead.opened.then(() => teller.deposit(orm.wallets, 'a', 10));
        return transaction(async (wallets) => {
          await wallets.read('b');
          hasRead.open();
          await rival;
          await teller.deposit(wallets, 'a');
        });
      };
      return { app, orm, teller, locks: app.get(RedisLockService), readThenLock };
    }

    describe.each(Object.keys(MYSQL_ORMS))('a transaction of %s', (name) => {
      it('is refused a lock after its first read, and the error names the cures', async () => {
        const { readThenLock, locks } = await bootOn(name);
        const [outcome] = await Promise.allSettled([readThenLock()]);
        expect(await committed()).toEqual([10, 0]);
        const { reason } = outcome as PromiseRejectedResult;
        expect(reason).not.toBeInstanceOf(LockError);
        expect(reason.message).toMatch(LATE);
        expect(reason.message).toMatch(/locks first, as one list.*READ COMMITTED.*fenced: false/s);
        expect([await isFree(locks, 'wallet:a'), stage.log]).toEqual([true, []]);
      });

      it('may lock first, after other I/O or in a savepoint, and enter its keys after it has read', async () => {
        const { orm, teller, locks } = await bootOn(name);
        const transfer = async (wallets: Wallets) => {
          await outsider.query('SELECT 1');
          await wallets.savepoint(() => locks.withLock(['wallet:a', 'wallet:b'], () => {}));
          await teller.deposit(wallets, 'a', -1);
          await teller.deposit(wallets, 'b', 1);
        };
        await Promise.all(times(4, () => orm.transaction(transfer)));
        expect(await committed()).toEqual([-4, 4]);
      });

      it('counts a read in a savepoint, and none on another connection', async () => {
        const { orm, teller } = await bootOn(name);
        const failure = await failureOf(
          orm.transaction(async (wallets) => {
            await wallets.savepoint((inner) => inner.read('b'));
            await teller.deposit(wallets, 'a');
          }),
        );
        expect(failure.message).toMatch(LATE);
        await orm.transaction(async (wallets) => {
          await (orm.independent ?? orm.transaction).call(orm, (own) => own.read('b'));
          await teller.deposit(wallets, 'a');
        });
        expect(await committed()).toEqual([1, 0]);
      });

      it("goes by its own isolation level, or else by the server's", async () => {
        const usual = await bootOn(name);
        await usual.readThenLock((work) => usual.orm.transaction(work, 'READ COMMITTED'));
        await usual.readThenLock((work) => usual.orm.transaction(work, 'SERIALIZABLE'));
        expect((await failureOf(usual.readThenLock())).message).toMatch(LATE);
        await setDefault('READ COMMITTED');
        const { orm, readThenLock } = await bootOn(name);
        await readThenLock();
        const failure = await failureOf(
          readThenLock((work) => orm.transaction(work, 'REPEATABLE READ')),
        );
        expect([failure.message, await committed()]).toEqual([
          expect.stringMatching(LATE),
          [53, 0],
        ]);
      });
    });

    describe('a lock', () => {
      const boot = () => bootOn('TypeORM');
      const afterRead = <T>(orm: Orm, work: (wallets: Wallets) => Promise<T>) =>
        orm.transaction((wallets) => wallets.read('b').then(() => work(wallets)));

      it('is refused for the second of two accounts, unless both were taken first, as one list', async () => {
        const { orm, teller, locks } = await boot();
        const late = orm.transaction((wallets) =>
          teller.deposit(wallets, 'a', -1).then(() => teller.deposit(wallets, 'b', 1)),
        );
        expect((await failureOf(late)).message).toMatch(/before it had the lock on "wallet:b"/);
        await orm.transaction(async (wallets) => {
          await locks.withLock(['wallet:a', 'wallet:b'], () => {});
          await teller.deposit(wallets, 'a', -1);
          await teller.deposit(wallets, 'b', 1);
        });
        expect(await committed()).toEqual([-1, 1]);
      });

      it('is refused if its transaction reads while it waits', async () => {
        const { app, orm, teller } = await boot();
        const release = await stage.occupy('wallet:a');
        const failure = await failureOf(
          orm.transaction(async (wallets) => {
            const deposit = teller.deposit(wallets, 'a');
            await untilWaiting(app, 1);
            await teller.deposit(wallets, 'b');
            await outsider.query("UPDATE wallets SET balance = 10 WHERE id = 'a'");
            await release();
            await deposit;
          }),
        );
        expect([failure.message, await committed()]).toEqual([
          expect.stringMatching(LATE),
          [10, 0],
        ]);
      });

      it('is refused with no wait for a busy key, whatever its onBusy, and again at a second try', async () => {
        const { orm, locks } = await boot();
        await stage.occupy('wallet:a');
        const lock = () =>
          failureOf(locks.withLock('wallet:a', () => 1, { wait: Infinity, onBusy: 'skip' }));
        const failures = await afterRead(orm, async () => [await lock(), await lock()]);
        for (const { message } of failures) expect(message).toMatch(LATE);
      });

      it('on a list is refused for the one key that the transaction lacks', async () => {
        const { orm, teller, locks } = await boot();
        const failure = await failureOf(
          orm.transaction(async (wallets) => {
            await teller.deposit(wallets, 'b');
            await locks.withLock(['wallet:a', 'wallet:b'], () => 1);
          }),
        );
        expect(failure.message).toMatch(LATE);
      });

      it.each<LockOptions>([{ fenced: false }, { limit: 2 }, { mode: 'shared' }])(
        'with %j is not refused',
        async (options) => {
          const { orm, locks } = await boot();
          expect(await afterRead(orm, () => locks.withLock('key', () => 'ran', options))).toBe(
            'ran',
          );
        },
      );

      it('enters a key that is held around the transaction, unless another has entered since the read', async () => {
        const { orm, teller, locks, readThenLock } = await boot();
        const work = async () => {
          for (const _ of [1, 2]) await afterRead(orm, (wallets) => teller.deposit(wallets, 'a'));
          return failureOf(readThenLock());
        };
        const failure = await locks.withLock('wallet:a', work, { reentrant: true });
        expect([failure.message, await committed()]).toEqual([
          expect.stringMatching(LATE),
          [12, 0],
        ]);
      });

      it('is told of reentrant, if the key is held around the transaction without that', async () => {
        const { orm, teller, locks } = await boot();
        const work = () => afterRead(orm, (wallets) => teller.deposit(wallets, 'a'));
        expect((await failureOf(locks.withLock('wallet:a', work))).message).toMatch(
          /reentrant: true/,
        );
      });

      it('that is refused leaves its ticket good', async () => {
        const { orm, locks } = await boot();
        const ticket = await (await locks.acquire('wallet:a')).detach('1m');
        expect((await failureOf(afterRead(orm, () => locks.resume(ticket)))).message).toMatch(LATE);
        expect(await locks.withTicket('wallet:a', ticket, () => 'ran')).toBe('ran');
      });

      it('is refused in a transaction that is begun by hand in a scope, and not after its commit', async () => {
        const { app, teller, locks, orm } = await boot();
        const runner = app.get(DataSource).createQueryRunner();
        await locks.scope(async () => {
          await runner.startTransaction();
          await runner.query('SELECT * FROM wallets');
          expect((await failureOf(teller.deposit(orm.wallets, 'a'))).message).toMatch(LATE);
          await runner.commitTransaction();
          await teller.deposit(orm.wallets, 'a');
        });
        await runner.release();
        expect(await committed()).toEqual([1, 0]);
      });

      it.each([
        ["SET @tenant = 'one'", 'fulfilled'],
        ['SET @total = (SELECT sum(balance) FROM wallets)', 'rejected'],
      ])('after a hook has sent %s is %s', async (sql, status) => {
        const { app, orm, teller } = await boot();
        app.get(DataSource).subscribers.push({
          afterTransactionStart: ({ queryRunner }) => queryRunner.query(sql),
        });
        const deposit = orm.transaction((wallets) => teller.deposit(wallets, 'a'));
        expect(await Promise.allSettled([deposit])).toMatchObject([{ status }]);
      });

      it.each(['@nestjs-cls/transactional', 'typeorm-transactional'])(
        'is refused in a transaction of %s',
        async (name) => {
          await allowNestjsCls();
          const { clsTransactional, typeormTransactional } =
            await import('../support/libraries.js');
          const dataSource = await new DataSource({
            type: 'mariadb',
            url: server.url,
          }).initialize();
          stage.closeLater({ close: () => dataSource.destroy() });
          const library = name.includes('cls')
            ? clsTransactional(dataSource)
            : typeormTransactional(dataSource, 'ASYNC_LOCAL_STORAGE');
          const locks = (await stage.boot({ imports: library.imports })).get(RedisLockService);
          const failure = await failureOf(
            library.transaction(async () => {
              await locks.withLock('wallet:b', () =>
                library.manager().query('SELECT * FROM wallets'),
              );
              await locks.withLock('wallet:a', () => 1);
            }),
          );
          expect(failure.message).toMatch(LATE);
        },
      );
    });
  });
}
