import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { LockLostError, RedisLockModule, RedisLockService } from 'nestjs-with-lock';
import type { OrmName } from '../support/orms/index.js';
import { ORM_NAMES } from '../support/orms/index.js';
import { HAS_NEWEST_ORMS } from '../support/orms/orm.js';
import { PrismaService } from '../support/orms/prisma.js';
import { failureOf, latch } from '../support/observe.js';
import type { AppOptions } from '../support/stage.js';
import { sourceOf } from '../support/target.js';
import type { Route } from './support/fence-stage.js';
import { add, FenceStage, read, ROUTES, write } from './support/fence-stage.js';
import { HolderProcess } from './support/holder.js';
import type { Deposit } from './support/holder.main.js';

const stage = new FenceStage();
let holder: HolderProcess;

beforeAll(async () => void (holder = await HolderProcess.start()), 60_000);
afterAll(() => holder.kill());

const REFUSED = { committed: false, failure: 'LOCK_LOST', aborted: true };

/** Starts the other process's app, and gives a successor in this one that adds 10. */
async function setUp(orm: OrmName, route: Route, driver: 'plain' | 'fenced', more?: AppOptions) {
  const redis = sourceOf(stage.topology.target());
  // Its first renewal, which would tell it of a loss, comes after the test.
  const options = { redis, prefix: stage.prefix, ttl: 90_000, restartGrace: 0, ...more };
  await holder.run('open', orm, stage.url(route), driver, options);
  stage.afterTest(() => (holder.signal('SIGCONT'), holder.run('close')));
  const fenced = driver === 'fenced';
  const db = fenced ? stage.pool({ connectionString: stage.url(route) }) : stage.admin;
  const locks = await stage.app();
  return {
    db,
    succeed: (work: () => unknown, wait = 10_000, id = 'a') =>
      locks.withLock(id, work, { fenced, wait }),
  };
}

/** Leaves the holder frozen at its pause, with its key free. */
async function freezeAt(pause: Deposit['pause'], transaction?: Deposit['transaction']) {
  await holder.run('begin', [{ id: 'a', pause, transaction }]);
  holder.signal('SIGSTOP');
  await stage.evict('a');
}

async function thaw() {
  holder.signal('SIGCONT');
  return (await holder.run('finish'))[0]!;
}

type Parties = Awaited<ReturnType<typeof setUp>>;

/** The stale holder reads and writes between its successor's read and write. */
async function frozenBeforeTheRead({ db, succeed }: Parties, transaction?: Deposit['transaction']) {
  await freezeAt('before the read', transaction);
  let receipt;
  await succeed(async () => {
    const balance = await read(db);
    receipt = await thaw();
    await write(db, balance + 10);
  });
  return { receipt, balance: await stage.balance() };
}

async function frozenBeforeTheWrite({ db, succeed }: Parties) {
  await freezeAt('before the write');
  await succeed(() => add(db, 10));
  return { receipt: await thaw(), balance: await stage.balance() };
}

describe.each(ORM_NAMES)('%s', (orm) => {
  it('loses an update on plain pg, wherever the holder is frozen', async () => {
    const parties = await setUp(orm, 'directly', 'plain');
    const committed = { receipt: { committed: true } };
    expect(await frozenBeforeTheRead(parties)).toMatchObject({ ...committed, balance: 10 });
    expect(await frozenBeforeTheWrite(parties)).toMatchObject({ ...committed, balance: 11 });

    await freezeAt('after the write', 'inside the lock');
    const hasRead = latch();
    const successor = parties.succeed(async () => {
      const balance = await read(parties.db);
      hasRead.open();
      await write(parties.db, balance + 10);
    });
    await hasRead.opened;
    expect(await thaw()).toMatchObject(committed.receipt);
    await successor;
    expect(await stage.balance()).toBe(21);
  });

  describe.each(ROUTES)('fenced, %s', (route) => {
    it('refuses a holder that was frozen before its read or before its write', async () => {
      const parties = await setUp(orm, route, 'fenced');
      expect(await frozenBeforeTheRead(parties)).toEqual({ receipt: REFUSED, balance: 10 });
      expect(await frozenBeforeTheWrite(parties)).toEqual({ receipt: REFUSED, balance: 20 });
      expect(await frozenBeforeTheRead(parties, 'inside the lock')).toEqual({
        receipt: REFUSED,
        balance: 30,
      });
      expect(await frozenBeforeTheRead(parties, 'around the lock')).toEqual({
        receipt: REFUSED,
        balance: 40,
      });
    });

    it('has the next holder wait for one that was frozen inside a transaction', async () => {
      const { db, succeed } = await setUp(orm, route, 'fenced');
      await freezeAt('after the write', 'inside the lock');
      const { detail } = await failureOf(
        succeed(() => add(db, 10), 0),
        LockLostError,
      );
      expect(detail).toMatch(/a transaction of an earlier holder is still open.* with pid \d+/);
      const successor = succeed(() => add(db, 10));
      expect(await thaw()).toMatchObject({ committed: true });
      await successor;
      expect(await stage.balance()).toBe(11);
    });
  });

  it('refuses just the stale ones among holders that all write in the same tick', async () => {
    const { db, succeed } = await setUp(orm, 'directly', 'fenced');
    const forms: Deposit['transaction'][] = [undefined, 'inside the lock', 'around the lock'];
    const hasLists = orm === 'Prisma' && !HAS_NEWEST_ORMS;
    for (const transaction of hasLists ? [...forms, 'as a list' as const] : forms) {
      for (const stale of [
        ['a', 'c'],
        ['b', 'd'],
      ]) {
        const ids = ['a', 'b', 'c', 'd'];
        await holder.run(
          'begin',
          ids.map((id) => ({ id, pause: 'before the read' as const, transaction })),
        );
        for (const id of stale)
          await stage.evict(id).then(() => succeed(() => read(db), 10_000, id));
        const failures = (await holder.run('finish')).map(({ failure }) => failure ?? undefined);
        expect([transaction, failures]).toEqual([
          transaction,
          ids.map((id) => (stale.includes(id) ? 'LOCK_LOST' : undefined)),
        ]);
      }
    }
    expect(await Promise.all(['a', 'b'].map((id) => stage.balance(id)))).toEqual(
      hasLists ? [4, 4] : [3, 3],
    );
  });
});

it.each(['a provider makes in onModuleInit', 'a slow factory makes, in a module with no init'])(
  'refuses the stale one of two writes in a tick, on a Prisma client that %s',
  async (how) => {
    const database = { client: undefined as unknown as PrismaService };
    const connect = () => void (database.client = new PrismaService(stage.pool()));
    const isInHook = how.includes('onModuleInit');
    const useFactory = async () => {
      if (isInHook) return Object.assign(database, { onModuleInit: connect });
      await stage.admin.query('SELECT pg_sleep(0.05)');
      connect();
      return database;
    };
    const redis = sourceOf(stage.topology.target());
    const app = await Test.createTestingModule({
      imports: [RedisLockModule.forRoot({ redis, prefix: stage.prefix, restartGrace: 0 })],
      providers: [{ provide: 'database', useFactory }],
    }).compile();
    stage.afterTest(() => app.close());
    if (isInHook) await app.init();

    const { client } = database;
    const goOn = latch();
    const holders = ['a', 'b'].map((id) => {
      const holds = latch();
      const call = app.get(RedisLockService).withLock(id, async () => {
        holds.open();
        await goOn.opened;
        await client.$transaction([client.wallet.update({ where: { id }, data: { balance: 1 } })]);
      });
      return { holds, call };
    });
    await client.$connect();
    await Promise.all(holders.map(({ holds }) => holds.opened));
    await stage.overtake('b');
    goOn.open();
    await Promise.allSettled(holders.map(({ call }) => call));
    expect([await stage.balance('a'), await stage.balance('b')]).toEqual([1, 0]);
  },
);

it('keeps the reads of different holders out of one batch of Prisma, so that each claims first', async () => {
  const [locks, pool] = [await stage.app(), stage.pool()];
  const redis = sourceOf(stage.topology.target());
  const app = await Test.createTestingModule({
    imports: [RedisLockModule.forRoot({ redis, prefix: stage.prefix })],
    providers: [{ provide: PrismaService, useValue: new PrismaService(stage.pool()) }],
  }).compile();
  stage.afterTest(() => app.close());
  const { wallet } = app.get(PrismaService);
  const last = await stage.connect(pool);
  await last.query('BEGIN');
  await locks.withLock('b', () => add(last, 10, 'b'));

  const bothHold = latch();
  let holders = 0;
  const deposits = ['a', 'b'].map((id) =>
    locks.withLock(id, async () => {
      if (++holders === 2) bothHold.open();
      await bothHold.opened;
      const { balance } = (await wallet.findUnique({ where: { id } }))!;
      await wallet.update({ where: { id }, data: { balance: balance + 1 } });
    }),
  );
  await stage.untilBlocked();
  await last.query('COMMIT');
  await Promise.all(deposits);
  expect([await stage.balance('a'), await stage.balance('b')]).toEqual([1, 11]);
});

it('refuses a holder that was frozen until its lease ran out', async () => {
  const { db, succeed } = await setUp('pg', 'directly', 'fenced', { ttl: 1000 });
  await holder.run('begin', [{ id: 'a', pause: 'before the write' }]);
  holder.signal('SIGSTOP');
  await succeed(() => add(db, 10));
  expect(await thaw()).toEqual(REFUSED);
  expect(await stage.balance()).toBe(10);
});

it('lets the process end by itself once its apps have closed', async () => {
  expect(await holder.dismiss()).toBe(0);
});
