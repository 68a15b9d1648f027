import { once } from 'node:events';
import type { NodeProcess } from '@app/dev-servers';
import { startNodeProcess, startPostgres } from '@app/dev-servers';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventEmitter2, EventEmitterModule } from '@nestjs/event-emitter';
import type { HeldLock } from 'nestjs-with-lock';
import { LockLostError, RedisLockService } from 'nestjs-with-lock';
import pg from 'pg';
import { allowRequire } from '../nest/support/require-esm.js';
import { failureOf, latch, moduleOf, Stage, untilWaiting } from '../nest/support/stage.js';
import { abortOf, isFree, times } from '../support/observe.js';
import { ORM_NAMES, ORMS } from '../support/orms/index.js';
import type { OrmModule, Wallets } from '../support/orms/orm.js';
import { CREATE_WALLETS, Orm } from '../support/orms/orm.js';
import { bundle } from '../support/bundle.js';
import { describeBoot } from './suite/boot.js';
import { describeReplicas } from './suite/replicas.js';
import { describeSnapshots } from './suite/snapshots.js';
import { describeTimeLimits } from './suite/time-limits.js';
import { describeUnprovided } from './suite/unprovided.js';
import { Teller } from './support/teller.js';

await allowRequire('@mikro-orm/nestjs', '@nestjs/common', '@nestjs/core');

const stage = new Stage();
const postgres = await startPostgres();
/** No library knows this one, so it sees only what has been committed. */
const outsider = new pg.Pool({ connectionString: postgres.url });
const committed = async () => (await outsider.query('SELECT balance FROM wallets')).rows[0].balance;
const isHeld = () => stage.isHeld('wallet:w');
const fail = () => Promise.reject(new Error('undone'));
let other: NodeProcess;

beforeAll(async () => {
  const env = { REDIS_URL: stage.server.url, DATABASE_URL: postgres.url };
  other = startNodeProcess(await bundle('transactions/support/teller.main'), { env, ipc: true });
  await other.waitForOutput(/ready/);
}, 60_000);
beforeEach(() =>
  outsider.query(`${CREATE_WALLETS}; DELETE FROM wallets; INSERT INTO wallets VALUES ('w', 0)`),
);
afterAll(async () => {
  await Promise.all([other.stop('SIGKILL'), outsider.end()]);
  await postgres.stop();
});

/** All that a caller can see of transactions that take no lock. */
async function observe(orm: Orm) {
  const error = new Error('changed my mind');
  const result = { any: 'object' };
  const succeeding = orm.transaction((wallets) => wallets.write('w', 1).then(() => result));
  const seen = [succeeding.constructor.name, (await succeeding) === result, await committed()];
  const rejecting = (wallets: Wallets) => wallets.write('w', 2).then(() => Promise.reject(error));
  const throwing = () => {
    throw error;
  };
  for (const body of [rejecting, throwing])
    seen.push((await failureOf(orm.transaction(body))) === error, await committed());
  // A lazy query as the result, a plain value, and a savepoint that is rolled back.
  await orm.transaction((wallets) => wallets.write('w', 3));
  seen.push(await committed(), await orm.transaction((() => 'plain') as never));
  await orm.transaction(async (wallets) => {
    await wallets.write('w', 4);
    seen.push((await failureOf(wallets.savepoint(rejecting))) === error);
  });
  seen.push(await committed());
  const invalid = await failureOf(orm.transaction((wallets) => wallets.write('w', 2 ** 40)));
  return [...seen, invalid.constructor.name, invalid.code];
}

describe.each(ORM_NAMES.filter((name) => name !== 'pg'))('a transaction of %s', (name) => {
  let ormModule: OrmModule;
  let app: INestApplicationContext;
  let orm: Orm;
  let teller: Teller;
  let locks: RedisLockService;

  const metadata = () => ({
    imports: [ormModule(postgres.url, pg), EventEmitterModule.forRoot()],
    providers: [Teller],
  });
  async function boot(wait = 10_000) {
    app = await stage.boot(metadata(), { wait });
    [orm, teller, locks] = [app.get(Orm), app.get(Teller), app.get(RedisLockService)];
  }
  const independent: Orm['transaction'] = (work) =>
    (orm.independent ?? orm.transaction).call(orm, work);
  const addOne = (wallets: Wallets) => teller.deposit(wallets, 'w', 1);
  const addOneOutside = () => orm.outside?.(() => addOne(orm.wallets)) ?? addOne(orm.wallets);
  const lose = ({ signal }: HeldLock) => locks.forceRelease('wallet:w').then(() => abortOf(signal));

  beforeAll(async () => void (ormModule = await ORMS[name]()), 60_000);

  // It must be the first, since a library's class stays wrapped once an app has had the module.
  it('that takes no lock is the same with the module as without', async () => {
    const root = moduleOf({ imports: [ormModule(postgres.url, pg)] });
    const without = await NestFactory.createApplicationContext(root);
    const before = await observe(without.get(Orm)).finally(() => without.close());
    await boot();
    expect(await observe(orm)).toEqual(before);
    expect(before.slice(0, 11)).toEqual([
      'Promise',
      true,
      1,
      true,
      1,
      true,
      1,
      3,
      'plain',
      true,
      4,
    ]);
    expect(stage.log).toEqual([]);
  });

  it('keeps the key until its commit, so that 100 deposits in two processes all count', async () => {
    await boot();
    other.child.send({ name, job: 'deposits' });
    await once(other.child, 'message');
    await Promise.all([teller.depositMany('w', 60), once(other.child, 'message')]);
    expect([await committed(), await isHeld()]).toEqual([100, false]);
  }, 60_000);

  it('keeps the key until its rollback, and gives its own error', async () => {
    await boot();
    const error = new Error('changed my mind');
    const body = async (wallets: Wallets) => {
      await teller.deposit(wallets, 'w');
      expect(await isHeld()).toBe(true);
      throw error;
    };
    expect(await failureOf(orm.transaction(body))).toBe(error);
    expect([await committed(), await isHeld()]).toEqual([0, false]);
  });

  it('lets each of several callers take the key twice', async () => {
    await boot();
    const twice = (wallets: Wallets) =>
      teller.deposit(wallets, 'w').then(() => teller.deposit(wallets, 'w'));
    await Promise.all(times(4, () => orm.transaction(twice)));
    expect(await committed()).toBe(8);
  });

  it('keeps the key of a nested call that the library makes part of it', async () => {
    await boot();
    // A library that needs no handle joins the transaction around the call.
    const nested = (wallets: Wallets) =>
      orm.independent ? orm.transaction(addOne) : wallets.savepoint(addOne);
    expect(await orm.transaction((wallets) => nested(wallets).then(isHeld))).toBe(true);
    expect([await committed(), await isHeld()]).toEqual([1, false]);
  });

  it('lets a savepoint enter its key, and keeps a key that a savepoint took', async () => {
    await boot();
    await orm.transaction(async (wallets) => {
      await wallets.savepoint((inner) => teller.deposit(inner, 'w', 1));
      expect(await isHeld()).toBe(true);
      await failureOf(wallets.savepoint((inner) => teller.deposit(inner, 'w', 10).then(fail)));
      await teller.deposit(wallets, 'w', 100);
    });
    expect([await committed(), await isHeld()]).toEqual([101, false]);
  });

  it('leaves an independent one its own keys, which end at its own commit', async () => {
    await boot();
    await orm.transaction(async () => {
      for (let round = 0; round < 2; round++) await independent((own) => teller.deposit(own, 'w'));
      expect([await committed(), await isHeld()]).toEqual([2, false]);
    });
  });

  it('says why an independent one that it awaits can never have its key', async () => {
    await boot(50);
    const busy = await failureOf(
      orm.transaction(async (wallets) => {
        await teller.deposit(wallets, 'w');
        await independent((own) => teller.deposit(own, 'w'));
      }),
    );
    expect(busy.detail).toMatch(/waiting for the commit of a transaction .* it can never run/);
  });

  it.each(['in its own transaction', 'in none'])(
    'has a listener %s wait for its commit',
    async (where) => {
      await boot();
      const events = app.get(EventEmitter2);
      let listener: Promise<void> | undefined;
      events.on(
        'deposited',
        () => void (listener = where === 'in none' ? addOneOutside() : independent(addOne)),
      );
      await orm.transaction(async (wallets) => {
        await teller.deposit(wallets, 'w', 10);
        events.emit('deposited');
        await wallets.read('w');
        await untilWaiting(app, 1);
      });
      await listener;
      expect(await committed()).toBe(11);
    },
  );

  it('has a call that a locked method starts without awaiting it wait for its commit', async () => {
    await boot();
    let late: Promise<void> | undefined;
    await orm.transaction(async (wallets) => {
      await locks.withLock('wallet:w', async () => {
        await wallets.write('w', 10);
        late = addOneOutside();
      });
      await wallets.read('w');
      await untilWaiting(app, 1);
    });
    await late;
    expect(await committed()).toBe(11);
  });

  it('does not commit once a lock inside it is lost', async () => {
    await boot();
    const body = async (wallets: Wallets) => {
      await teller.deposit(wallets, 'w');
      await locks.forceRelease('wallet:w');
    };
    expect(await failureOf(orm.transaction(body))).toBeInstanceOf(LockLostError);
    expect(await committed()).toBe(0);
  });

  it.each([
    [undefined, 0],
    ['return' as const, 7],
  ])('with a lost lock around it, whose onLost is %p, leaves %d', async (onLost, balance) => {
    await boot();
    const work = (lock: HeldLock) =>
      orm.transaction((wallets) => wallets.write('w', 7).then(() => lose(lock)));
    const [{ status }] = await Promise.allSettled([locks.withLock('wallet:w', work, { onLost })]);
    expect([status, await committed()]).toEqual([onLost ? 'fulfilled' : 'rejected', balance]);
  });

  it('keeps no permit of a limit', async () => {
    await boot();
    const all = latch();
    let inside = 0;
    const call = () => (++inside === 5 ? all.open() : all.opened);
    await orm.transaction(async () => {
      await Promise.all(times(5, () => locks.withLock('api', call, { limit: 5 })));
      await locks.withLock('api', () => undefined, { limit: 5, weight: 2 });
      expect(await stage.isHeld('api')).toBe(false);
    });
  });

  it('frees a detached key if it rolls back, and gives a resumed ticket back', async () => {
    await boot();
    const reserve = async () => (await locks.acquire('seat')).detach('10m');
    await failureOf(orm.transaction(() => reserve().then(fail)));
    expect(await isFree(locks, 'seat')).toBe(true);
    const ticket = await orm.transaction(reserve);
    const buy = async () => (await locks.resume(ticket))!.release();
    await failureOf(orm.transaction(() => buy().then(fail)));
    // The commit stands, so the failure of a scope around it gives nothing back.
    await failureOf(locks.scope(() => orm.transaction(buy).then(fail)));
    expect([await locks.resume(ticket), await isFree(locks, 'seat')]).toEqual([null, true]);
  });
});

const bank = { stage, postgres, outsider, committed, other: () => other };
describeUnprovided(bank);
describeTimeLimits(bank);
describeSnapshots(bank);
// These call fenced(), after which each boot of this file looks for a client that uses it.
describeBoot(bank);
describeReplicas(bank);
