import { once } from 'node:events';
import { startNodeProcess } from '@app/dev-servers';
import { beforeAll, describe, expect, it } from '@jest/globals';
import pg from 'pg';
import { bundle } from '../../support/bundle.js';
import { CREATE_WALLETS, HAS_NEWEST_ORMS } from '../../support/orms/orm.js';
import type { Bank } from '../support/bank.js';

const ALL = [
  'TypeORM',
  'Prisma',
  'MikroORM',
  'Drizzle',
  'Sequelize',
  'kysely',
  'required Drizzle',
  'required kysely',
];

export function describeUnprovided({ postgres, outsider, committed }: Bank) {
  describe('a client that is no provider', () => {
    let seen: Record<string, any>;
    let balance: number;

    beforeAll(async () => {
      const reset = (amount: number) =>
        `${CREATE_WALLETS}; DELETE FROM wallets; INSERT INTO wallets VALUES ('w', ${amount})`;
      // Only the choice of a connection is looked at, so a database with another balance will do as the replica.
      await outsider.query(reset(0));
      await outsider.query('CREATE DATABASE behind');
      const REPLICA_URL = postgres.url.replace(/postgres$/, 'behind');
      const replica = new pg.Client(REPLICA_URL);
      await replica.connect();
      await replica.query(reset(1)).finally(() => replica.end());

      const env = { DATABASE_URL: postgres.url, REPLICA_URL };
      const app = startNodeProcess(await bundle('transactions/support/unprovided.main'), {
        env,
        ipc: true,
      });
      const failed = app.exited.then(() => Promise.reject(new Error(app.output)));
      [seen] = await Promise.race([once(app.child, 'message'), failed]);
      await app.stop('SIGKILL');
      balance = await committed();
    }, 90_000);

    it('is covered with no set-up, if its library is CommonJS or was required', () => {
      // These are imported as ES modules. The newest Drizzle and kysely have one build, which is required too.
      const unreachable = HAS_NEWEST_ORMS ? ['Prisma'] : ['Prisma', 'Drizzle', 'kysely'];
      expect(seen.byThemselves.keepLocks).toEqual(
        ALL.filter((name) => !unreachable.includes(name)),
      );
      expect(seen.byThemselves.readPrimary).toEqual(
        expect.arrayContaining(['TypeORM', 'Sequelize']),
      );
    });

    it('is not among those of the boot log, which names bind', () => {
      expect(seen.byThemselves.lines).toEqual([
        expect.stringMatching(
          /^Databases: no ORM client was found. .*RedisLockService.bind\(\).*TypeORM is loaded/,
        ),
      ]);
    });

    it('is covered once it is bound, so that 120 debits through Prisma all count', () => {
      expect([seen.bound.keepLocks, balance]).toEqual([ALL, -120]);
      expect(seen.bound.readPrimary).toEqual(['TypeORM', 'MikroORM', 'Drizzle', 'Sequelize']);
      expect(seen.bound.lines).toContain(
        'Databases: Prisma (bound): transactions keep their locks, not fenced.',
      );
    });

    it('is left alone with transactions: false, as is one that is a provider, or is bound', () => {
      expect([seen.switchedOff.keepLocks, seen.boundThoughOff]).toEqual([[], []]);
      expect(seen.switchedOff.readPrimary).toEqual(HAS_NEWEST_ORMS ? ['Drizzle'] : []);
      expect(seen.switchedOff.lines).toEqual([
        'Databases, with transactions: false: TypeORM (in wallets): transactions do not keep their locks, not fenced.',
      ]);
    });
  });
}
