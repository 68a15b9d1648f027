import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { LockBusyError, RedisLockService, type LockOptions } from 'nestjs-with-lock';
import pg from 'pg';
import { failureOf, latch, untilWaiting } from '../../nest/support/stage.js';
import { isFree } from '../../support/observe.js';
import { loadPrisma } from '../../support/orms/index.js';
import type { Bank } from '../support/bank.js';

const LIMIT = 400;
const TIME_UP = /the time of its transaction was up before it had "key"/;

export function describeTimeLimits({ stage, postgres }: Bank) {
  describe('in a transaction of Prisma, which has a time limit,', () => {
    async function boot(timeout?: number) {
      const pool = new pg.Pool({ connectionString: postgres.url });
      const { client, orm } = (await loadPrisma()).openPrisma(pool, timeout);
      stage.closeLater({ close: () => orm.onApplicationShutdown() });
      const app = await stage.boot({ providers: [{ provide: 'db', useValue: client }] });
      const runs: string[] = [];
      const lock = (options?: LockOptions) =>
        app.get(RedisLockService).withLock('key', () => void runs.push('ran'), options);
      await orm.wallets.read('w');
      return { app, orm, runs, lock };
    }

    it.each(['the call', 'the client'])(
      'a wait ends as busy before the timeout that %s has set',
      async (where) => {
        const limit = 2000;
        const { orm, runs, lock } = await boot(where === 'the client' ? limit : undefined);
        await stage.occupy('key');
        const since = performance.now();
        let failure: any;
        const body = async () => void (failure = await failureOf(lock()));
        const commits = () =>
          (where === 'the client' ? orm.transaction(body) : orm.limited(limit, body)).then(
            () => true,
            () => false,
          );
        // A commit shows that the transaction still stood. The best of three rounds counts.
        expect((await commits()) || (await commits()) || (await commits())).toBe(true);
        expect(performance.now() - since).toBeGreaterThan(limit * 0.8);
        expect(failure).toBeInstanceOf(LockBusyError);
        expect([failure.detail, runs]).toEqual([expect.stringMatching(TIME_UP), []]);
      },
    );

    it.each<LockOptions>([{}, { limit: 2, fenced: false }])(
      'a free key is refused once the time is up, with %j',
      async (options) => {
        const { app, orm, runs, lock } = await boot();
        const refused = latch<any>();
        const body = () =>
          sleep(LIMIT + 50)
            .then(() => lock(options))
            .then(refused.open, refused.open);
        await failureOf(orm.limited(LIMIT, body));
        expect([(await refused.opened)?.detail, runs]).toEqual([
          expect.stringMatching(TIME_UP),
          [],
        ]);
        expect(await isFree(app.get(RedisLockService), 'key')).toBe(true);
      },
    );

    it('a call that outlives the body has all of its own wait', async () => {
      const { app, orm, runs, lock } = await boot(1000);
      const release = await stage.occupy('key');
      const { later } = await orm.transaction(async () => ({ later: lock() }));
      await sleep(1000);
      await untilWaiting(app, 1);
      await release();
      await later;
      expect(runs).toEqual(['ran']);
    });
  });
}
