import { startPostgres } from '@app/dev-servers';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import {
  currentLock,
  LockLostError,
  RedisLockService,
  WithLock,
  type WithLockOptions,
} from 'nestjs-with-lock';
import { RedisLockTestingModule } from 'nestjs-with-lock/testing';
import { DataSource } from 'typeorm';
import { allowNestjsCls } from '../nest/support/require-esm.js';
import { failureOf, latch, Stage, untilWaiting } from '../nest/support/stage.js';
import type { Library, Propagation } from './support/libraries.js';
import { addOne, balanceIn, RESET_WALLET } from './support/wallet.js';

await allowNestjsCls();
const { clsTransactional, typeormTransactional } = await import('./support/libraries.js');

const stage = new Stage();
const postgres = await startPostgres();
const connect = () => new DataSource({ type: 'postgres', url: postgres.url }).initialize();
/** No library knows this one, so it sees only what has been committed. */
const outsider = await connect();
const committed = () => balanceIn(outsider.manager);
const isHeld = () => stage.isHeld('wallet');

beforeEach(() => outsider.query(RESET_WALLET));
afterAll(async () => {
  await outsider.destroy();
  await postgres.stop();
});

describe.each<[string, (dataSource: DataSource, connection?: string) => Library]>([
  ['@nestjs-cls/transactional', clsTransactional],
  ['typeorm-transactional', (source, name) => typeormTransactional(source, 'CLS_HOOKED', name)],
])('a transaction of %s', (_, setUp) => {
  async function prepare(options?: WithLockOptions, connection?: string) {
    const dataSource = await connect();
    stage.closeLater({ close: () => dataSource.destroy() });
    const library = setUp(dataSource, connection);
    class Wallets {
      @WithLock('wallet', options)
      async credit(meanwhile?: () => unknown) {
        await addOne(library.manager());
        await meanwhile?.();
      }

      @library.Transactional
      @WithLock('wallet', options)
      async creditInOwnTransaction() {
        await addOne(library.manager());
      }
    }
    return { dataSource, library, Wallets };
  }

  async function boot(options?: WithLockOptions, connection?: string) {
    const { dataSource, library, Wallets } = await prepare(options, connection);
    const app = await stage.boot({ imports: library.imports, providers: [Wallets] });
    /** Whether the key was held just after each commit or rollback. */
    const heldAtEnd: boolean[] = [];
    const note = async () => void heldAtEnd.push(await isHeld());
    dataSource.subscribers.push({ afterTransactionCommit: note, afterTransactionRollback: note });
    const transaction = library.transaction.bind(library);
    return {
      app,
      wallets: app.get(Wallets),
      locks: app.get(RedisLockService),
      heldAtEnd,
      transaction,
    };
  }

  it.each([undefined, 'reports'])(
    'on the connection %p keeps the key until its commit has ended',
    async (connection) => {
      const { wallets, heldAtEnd, transaction } = await boot({}, connection);
      expect(await transaction(() => wallets.credit().then(() => 'result'))).toBe('result');
      expect([heldAtEnd, await isHeld(), await committed()]).toEqual([[true], false, 1]);
    },
  );

  it('keeps the key until its rollback has ended, and gives its own error', async () => {
    const { wallets, heldAtEnd, transaction } = await boot();
    const error = new Error('changed my mind');
    const failure = failureOf(transaction(() => wallets.credit(() => Promise.reject(error))));
    expect(await failure).toBe(error);
    expect([heldAtEnd, await isHeld(), await committed()]).toEqual([[true], false, 0]);
  });

  it.each<[Propagation, boolean]>([
    ['REQUIRED', true],
    ['REQUIRES_NEW', true],
    ['NESTED', true],
    ['SUPPORTS', false],
    ['NOT_SUPPORTED', false],
    ['NEVER', false],
  ])('with %s and none around it keeps the key past the call: %p', async (propagation, kept) => {
    const { wallets, transaction } = await boot();
    expect(await transaction(() => wallets.credit().then(isHeld), propagation)).toBe(kept);
    expect([await isHeld(), await committed()]).toEqual([false, 1]);
  });

  it.each<[Propagation, boolean]>([
    ['REQUIRED', true],
    ['SUPPORTS', true],
    ['MANDATORY', true],
    // typeorm-transactional has no savepoints, and begins a new transaction.
    ['NESTED', setUp === clsTransactional],
    ['REQUIRES_NEW', false],
    ['NOT_SUPPORTED', false],
  ])('keeps a key that was taken in an inner one with %s: %p', async (propagation, kept) => {
    const { wallets, transaction } = await boot();
    const inner = () => transaction(() => wallets.credit(), propagation);
    expect(await transaction(() => inner().then(isHeld))).toBe(kept);
    expect([await isHeld(), await committed()]).toEqual([false, 1]);
  });

  it.each<Propagation>(['REQUIRES_NEW', 'NOT_SUPPORTED'])(
    'has a listener with %s wait for its commit, even beneath a reentrant call',
    async (propagation) => {
      const { app, wallets, transaction } = await boot({ reentrant: true });
      let listener: Promise<void> | undefined;
      const emit = () => {
        listener = transaction(() => wallets.credit(), propagation);
        return isHeld().then(() => untilWaiting(app, 1));
      };
      await transaction(() => wallets.credit(emit));
      await listener;
      expect(await committed()).toBe(2);
    },
  );

  it('keeps a key that was taken in a transaction on another database, inside it', async () => {
    const second = await prepare({}, 'reports');
    const { library, Wallets } = await prepare();
    const imports = [...library.imports, ...second.library.imports];
    const wallets = (await stage.boot({ imports, providers: [Wallets] })).get(Wallets);
    const inner = () => second.library.transaction(() => wallets.credit());
    expect(await library.transaction(() => inner().then(inner).then(isHeld))).toBe(true);
    expect(await committed()).toBe(2);
  });

  it.each(['above', 'below'])(
    '%s @WithLock is rolled back once the lock is lost',
    async (order) => {
      const { library } = await prepare();
      const decorators = [library.Transactional, WithLock('wallet') as MethodDecorator];
      const [Outer, Inner] = order === 'above' ? decorators : decorators.reverse();
      class Wallets {
        @(Outer!)
        @(Inner!)
        async credit(locks: RedisLockService) {
          await addOne(library.manager());
          await locks.forceRelease('wallet');
          expect(currentLock().signal.aborted).toBe(true);
        }
      }
      const app = await stage.boot({ imports: library.imports, providers: [Wallets] });
      const failure = await failureOf(app.get(Wallets).credit(app.get(RedisLockService)));
      expect([failure.code, failure.cause.code, await committed()]).toEqual([
        'LOCK_LOST',
        'LOCK_LOST',
        0,
      ]);
    },
  );

  it("leaves the library's refusal of MANDATORY and NEVER as it is", async () => {
    const { wallets, transaction } = await boot();
    const credit = async (propagation: Propagation) =>
      transaction(() => wallets.credit(), propagation);
    await expect(credit('MANDATORY')).rejects.toThrow('MANDATORY');
    await expect(transaction(() => credit('NEVER'))).rejects.toThrow('NEVER');
    expect(await committed()).toBe(0);
  });

  it('lets its later calls enter the key, one at a time', async () => {
    const { wallets, transaction } = await boot();
    await transaction(async () => {
      await wallets.credit();
      await Promise.all([wallets.credit(), wallets.credit(), wallets.creditInOwnTransaction()]);
    });
    expect([await committed(), await isHeld()]).toEqual([4, false]);
  });

  it('runs each waiter in its own transaction', async () => {
    const { app, wallets, transaction } = await boot();
    const release = await stage.occupy('wallet');
    const calls = [false, true, false, true].map((undo) =>
      transaction(() => wallets.credit(() => undo && Promise.reject(new Error('undone')))),
    );
    const outcomes = Promise.allSettled(calls);
    await untilWaiting(app, 4);
    await release();
    await outcomes;
    expect(await committed()).toBe(2);
  });

  it('treats a call that a listener makes after its end as an ordinary call', async () => {
    const { locks, wallets, transaction } = await boot();
    const ended = latch();
    const { listener } = await transaction(async () => {
      await wallets.credit();
      return { listener: ended.opened.then(() => locks.withLock('wallet', isHeld)) };
    });
    ended.open();
    expect([await listener, await isHeld()]).toEqual([true, false]);
  });

  it('does not free the key under a listener that still runs at its end', async () => {
    const { locks, transaction } = await boot();
    const [entered, finish] = [latch(), latch()];
    const { listener } = await transaction(async () => {
      const listener = locks.withLock('wallet', () => (entered.open(), finish.opened));
      await entered.opened;
      return { listener };
    });
    expect(await isHeld()).toBe(true);
    finish.open();
    await listener;
    await stage.untilFree('wallet');
  });

  it("keeps the key of a listener's own transaction, which outlives it", async () => {
    const { wallets, heldAtEnd, transaction } = await boot();
    const [credited, finish] = [latch(), latch()];
    const { listener } = await transaction(async () => {
      const listener = transaction(
        () => wallets.credit().then(() => (credited.open(), finish.opened)),
        'REQUIRES_NEW',
      );
      await credited.opened;
      return { listener };
    });
    finish.open();
    await listener;
    expect([heldAtEnd, await committed()]).toEqual([[true, true], 1]);
    await stage.untilFree('wallet');
  });

  it('is rolled back if a lock is lost between the call and the commit', async () => {
    const { locks, wallets, transaction } = await boot();
    const failure = failureOf(
      transaction(async () => {
        await wallets.credit();
        const lost = latch();
        locks.events.subscribe(({ type }) => type === 'lost' && lost.open());
        await locks.forceRelease('wallet');
        await lost.opened;
      }),
    );
    expect(await failure).toBeInstanceOf(LockLostError);
    expect([(await failure).outcome.status, await committed()]).toEqual(['rejected', 0]);
  });

  it('says that it committed if the loss shows only at the release', async () => {
    const { wallets, transaction } = await boot();
    const failure = failureOf(
      transaction(async () => {
        await wallets.credit();
        await stage.occupy('wallet');
        return 'paid';
      }),
    );
    expect(await failure).toMatchObject({
      code: 'LOCK_LOST',
      outcome: { status: 'fulfilled', value: 'paid' },
    });
    expect(await committed()).toBe(1);
  });

  it('that a locked method opens for itself begins after the grant, and ends before the release', async () => {
    const { wallets, heldAtEnd } = await boot();
    await Promise.all([wallets.creditInOwnTransaction(), wallets.creditInOwnTransaction()]);
    expect([heldAtEnd, await isHeld(), await committed()]).toEqual([[true, true], false, 2]);
  });

  it('refuses a call with wait: 0 while another transaction keeps the key', async () => {
    const { wallets, transaction } = await boot({ wait: 0 });
    const [credited, finish] = [latch(), latch()];
    const first = transaction(() => wallets.credit().then(() => (credited.open(), finish.opened)));
    await credited.opened;
    const refusal = await failureOf(transaction(() => wallets.credit()));
    finish.open();
    await first;
    expect([refusal.code, await committed()]).toEqual(['LOCK_BUSY', 1]);
  });

  it('leaves a key with minHold taken after its commit', async () => {
    const { wallets, transaction } = await boot({ wait: 0, minHold: 30_000 });
    await transaction(() => wallets.credit());
    await expect(transaction(() => wallets.credit())).rejects.toMatchObject({ code: 'LOCK_BUSY' });
  });

  it('is no lock of its own', async () => {
    const { transaction } = await boot();
    await expect(transaction(async () => currentLock())).rejects.toThrow('outside a lock');
  });

  it('keeps its keys in a testing module too, which is never initialised', async () => {
    const { library, Wallets } = await prepare({ wait: 0 });
    const imports = [RedisLockTestingModule, ...library.imports];
    const app = await Test.createTestingModule({ imports, providers: [Wallets] })
      .setLogger(stage.logger)
      .compile();
    stage.closeLater(app);
    const holder = await library.transaction(async () => {
      await app.get(Wallets).credit();
      return app.get(RedisLockService).inspect('wallet');
    });
    expect(holder).not.toBeNull();
  });

  it('keeps the keys of two apps in one process', async () => {
    const other = (await boot()).locks;
    const { wallets, transaction } = await boot();
    await transaction(async () => {
      await Promise.all([wallets.credit(), other.withLock('other', () => undefined)]);
      expect([await isHeld(), await stage.isHeld('other')]).toEqual([true, true]);
    });
    expect([await isHeld(), await stage.isHeld('other')]).toEqual([false, false]);
  });
});
