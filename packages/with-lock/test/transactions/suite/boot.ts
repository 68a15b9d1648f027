import { AsyncResource } from 'node:async_hooks';
import { freePort, startProxy } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { failureOf } from '../../nest/support/stage.js';
import { ORM_NAMES, ORMS } from '../../support/orms/index.js';
import { HAS_NEWEST_ORMS, Orm, partsOf } from '../../support/orms/orm.js';
import type { Bank } from '../support/bank.js';

const UNUSED = /fenced\(\) was called, but no client was seen to use its driver/;
/** The modules of the others connect at boot by themselves. */
const LAZY_ORMS = ['Prisma', 'Drizzle'] as const;

export function describeBoot({ stage, postgres }: Bank) {
  const provide = (useValue: object) => ({ providers: [{ provide: 'db', useValue }] });
  const at = (port: number) => postgres.url.replace(`:${postgres.port}/`, `:${port}/`);
  function poolOf(driver: typeof pg, connectionString = postgres.url) {
    const pool = new driver.Pool({ connectionString });
    stage.closeLater({ close: () => pool.end() });
    return pool;
  }

  async function openProxy() {
    const proxy = await startProxy(postgres.port);
    stage.closeLater({ close: () => proxy.stop() });
    return proxy;
  }

  describe('the boot', () => {
    it('warns of a fenced driver of which nothing is made, and not of a pool that the app uses itself', async () => {
      const driver = fenced(pg);
      await stage.boot();
      expect(stage.log.splice(0)).toEqual([expect.stringMatching(UNUSED)]);
      await stage.boot(provide(poolOf(driver)));
      expect(stage.log).toEqual([]);
    });

    describe.each(ORM_NAMES.filter((name) => name !== 'pg'))('with %s', (name) => {
      const reportOf = (fencing: string) =>
        expect.stringMatching(
          new RegExp(
            `^Databases: ${name} \\([^;]+\\): transactions keep their locks, ${fencing}[.;]`,
          ),
        );

      it('says in one line that it keeps its locks and is fenced', async () => {
        await stage.boot({ imports: [(await ORMS[name]())(postgres.url, fenced(pg))] });
        expect([stage.reports, stage.log]).toEqual([[reportOf('fenced')], []]);
      });

      it('says that it is not fenced, and warns, since no client uses the driver', async () => {
        await stage.boot({ imports: [(await ORMS[name]())(postgres.url, pg)] });
        expect([stage.reports, stage.log]).toEqual([
          [reportOf('not fenced')],
          [expect.stringMatching(UNUSED)],
        ]);
      });
    });

    it('names each of several clients, and does not warn if one of them is fenced', async () => {
      const imports = [
        (await ORMS.Drizzle())(postgres.url, fenced(pg)),
        (await ORMS.kysely())(postgres.url, pg),
      ];
      await stage.boot({ imports });
      expect(stage.reports).toEqual([
        expect.stringMatching(/Drizzle [^;]*, fenced; kysely [^;]*, not fenced/),
      ]);
      expect(stage.log).toEqual([]);
    });

    it.each(LAZY_ORMS)(
      'sees that %s is fenced though its database is away, and the client works once that is back',
      async (name) => {
        const proxy = await openProxy();
        proxy.refuse();
        const app = await stage.boot({
          imports: [(await ORMS[name]())(at(proxy.port), fenced(pg))],
        });
        expect(stage.reports).toEqual([expect.stringMatching(/keep their locks, fenced/)]);
        proxy.heal();
        expect(await app.get(Orm).wallets.read('w')).toBe(0);
      },
    );

    it.each(['fenced', 'plain'])(
      'goes on while the database of a %s client is silent',
      async (kind) => {
        const proxy = await openProxy();
        proxy.blackHole();
        const module = (await ORMS.Drizzle())(at(proxy.port), kind === 'fenced' ? fenced(pg) : pg);
        await stage.boot({ imports: [module] });
        expect(stage.reports).toEqual([
          expect.stringContaining(kind === 'fenced' ? ', fenced' : 'has no answer yet'),
        ]);
        proxy.heal();
      },
    );

    it('says that it could not tell, if the statement of a plain client fails', async () => {
      await stage.boot({ imports: [(await ORMS.Drizzle())(at(await freePort()), pg)] });
      expect(stage.reports).toEqual([
        expect.stringContaining('not seen to be fenced, since a statement failed'),
      ]);
    });

    it('stops, and names the cure, for a Prisma whose engine drops the async context', async () => {
      const { PrismaClient } = await import('@app/prisma');
      const { PrismaPg } = await import('@prisma/adapter-pg');
      // The native engine of Prisma 5 and 6 is no package. Like it, this calls the adapter from a context of its own.
      const engine = new AsyncResource('native engine');
      class Detached extends PrismaPg {
        override async connect() {
          const adapter = await super.connect();
          return Object.assign(adapter, { queryRaw: engine.bind(adapter.queryRaw.bind(adapter)) });
        }
      }
      const client = new PrismaClient({ adapter: new Detached(poolOf(fenced(pg))) });
      const app = stage.closeLater(
        await Test.createTestingModule({ imports: [stage.module(provide(client))] })
          .setLogger(stage.logger)
          .compile(),
      );
      const { message } = await failureOf(app.init());
      expect(message).toMatch(/can't check the writes of Prisma \(db\).*engineType = "client"/);
    });

    it('sees what Drizzle makes of drizzle(pool): version 1 ignores the pool', async () => {
      const { drizzle } = await import('drizzle-orm/node-postgres');
      const pool = poolOf(fenced(pg));
      // A pool with no settings goes by these.
      const { host, port, username, password } = partsOf(postgres.url);
      Object.assign(process.env, {
        PGHOST: host,
        PGPORT: port,
        PGUSER: username,
        PGPASSWORD: password,
      });
      const db = drizzle(pool);
      if (db.$client !== pool) stage.closeLater({ close: () => db.$client.end() });
      await stage.boot(provide(db));
      expect(stage.log).toEqual(
        HAS_NEWEST_ORMS
          ? [expect.stringMatching(/writes of Drizzle \(db\) are not fenced.*\{ client: pool \}/)]
          : [],
      );
    });
  });
}
