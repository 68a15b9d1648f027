import { once } from 'node:events';
import type { PostgresServer } from '@app/dev-servers';
import { waitFor } from '@app/dev-servers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { RedisLockService, type LockOptions } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { latch } from '../../nest/support/stage.js';
import { ORMS, type OrmName } from '../../support/orms/index.js';
import { CREATE_WALLETS, HAS_NEWEST_ORMS, Orm } from '../../support/orms/orm.js';
import type { Bank } from '../support/bank.js';
import { Teller } from '../support/teller.js';

const OLD = 1000;
const NEW = 2000;
/** Drizzle 1 reads from a replica only where the call names one. */
const PICKERS: OrmName[] = [
  'TypeORM',
  'Sequelize',
  'MikroORM',
  ...(HAS_NEWEST_ORMS ? [] : ['Drizzle' as const]),
];

export function describeReplicas({ stage, postgres, outsider, committed, other }: Bank) {
  describe('with a standby whose replay is paused', () => {
    let standby: PostgresServer;

    beforeAll(async () => {
      await outsider.query(
        `${CREATE_WALLETS}; DELETE FROM wallets; INSERT INTO wallets VALUES ('w', ${OLD})`,
      );
      standby = await postgres.startReplica();
      const client = new pg.Client(standby.url);
      await client.connect();
      await client.query('SELECT pg_wal_replay_pause()');
      const state = () => client.query('SELECT pg_get_wal_replay_pause_state() AS state');
      await waitFor(async () => (await state()).rows[0].state === 'paused', 'the replay to pause');
      await client.end();
    }, 60_000);
    afterAll(() => standby.stop());

    async function boot(name: OrmName, balance: number, driver = pg) {
      await outsider.query('UPDATE wallets SET balance = $1', [balance]);
      const imports = [(await ORMS[name]())(postgres.url, driver, standby.url)];
      const app = await stage.boot({ imports, providers: [Teller] }, { wait: '1m' });
      return { orm: app.get(Orm), locks: app.get(RedisLockService), teller: app.get(Teller) };
    }

    it.each(['plain', 'fenced'])(
      'TypeORM on %s pg takes 400 for 400 locked debits in two processes',
      async (driver) => {
        const { teller } = await boot('TypeORM', OLD, driver === 'fenced' ? fenced(pg) : pg);
        const { child } = other();
        child.send({
          name: 'TypeORM',
          job: 'debits',
          replicaUrl: standby.url,
          isFenced: driver === 'fenced',
        });
        await once(child, 'message');
        await Promise.all([teller.debitMany('w', 200), once(child, 'message')]);
        expect(await committed()).toBe(600);
      },
    );

    describe.each(PICKERS)('%s', (name) => {
      const balancesIn = async (orm: Orm) => [...new Set(await Promise.all(orm.reads!('w')))];

      it('reads from the primary beneath a plain lock, while others read from the replica', async () => {
        const { orm, locks } = await boot(name, NEW);
        const [inside, done] = [latch(), latch()];
        const locked = locks.withLock('key', async () => {
          inside.open();
          await done.opened;
          return balancesIn(orm);
        });
        await inside.opened;
        expect(await balancesIn(orm)).toEqual([OLD]);
        done.open();
        expect(await locked).toEqual([NEW]);
      });

      it('reads from the primary for as long as a scope keeps the key', async () => {
        const { orm, locks } = await boot(name, NEW);
        const seen = await locks.scope(async () => {
          const before = await balancesIn(orm);
          await locks.withLock('key', () => undefined);
          return [before, await balancesIn(orm)];
        });
        expect(seen).toEqual([[OLD], [NEW]]);
      });

      it('reads from the replica that a call names, and in what a holder leaves running', async () => {
        const { orm, locks } = await boot(name, NEW);
        const ended = latch();
        const [named, later] = await locks.withLock('key', async () => [
          await orm.readFromReplica!('w'),
          ended.opened.then(() => balancesIn(orm)),
        ]);
        ended.open();
        expect([named, await later]).toEqual([OLD, [OLD]]);
      });

      it('leaves the choice to the ORM under other locks, unless a plain one is around them', async () => {
        const { orm, locks } = await boot(name, NEW);
        for (const options of [
          { fenced: false },
          { limit: 2 },
          { mode: 'shared' },
        ] as LockOptions[]) {
          const read = () => locks.withLock('inner', () => balancesIn(orm), options);
          expect([await read(), await locks.withLock('outer', read)]).toEqual([[OLD], [NEW]]);
        }
      });
    });

    it('Drizzle counts each debit, whichever version picks the connection', async () => {
      const { teller } = await boot('Drizzle', OLD);
      await teller.debitMany('w', 8);
      expect(await committed()).toBe(OLD - 8);
    });
  });
}
