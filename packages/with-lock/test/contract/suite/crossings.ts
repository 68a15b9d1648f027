import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import type { HeldLock } from 'nestjs-with-lock';
import { LockBusyError, LockCancelledError, LockLostError } from 'nestjs-with-lock';
import { LockUnavailableError } from 'nestjs-with-lock';
import { of } from 'rxjs';
import { Transaction } from '../../../src/lock/scope/transaction.js';
import { toStoreSettings } from '../../../src/nest/options/option-rules.js';
import { Layout } from '../../../src/redis/format/layout.js';
import { RedisLockStore } from '../../../src/redis/redis-store.js';
import { abortOf, blockEventLoop, failureOf, isFree, latch } from '../../support/observe.js';
import { fenceFrom, nextTurn, queued, sleep, times } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import type { App, Stage } from '../../support/stage.js';
import { sourceOf } from '../../support/target.js';

const reader = { mode: 'shared' } as const;
const ignore = () => undefined;
const untilLost = ({ signal }: HeldLock) => abortOf(signal);
const reserve = async (locks: App, keys: string | string[] = 'key', time = 60_000) =>
  (await locks.acquire(keys)).detach(time);

export function crossings(stage: Stage): void {
  it("has a scope that outlives a transaction's body wait for the commit before it enters a key again", async () => {
    const locks = await stage.app();
    const [entered, bodyEnded, commit] = [latch(), latch(), latch()];
    const order: string[] = [];
    const outliving = async () => {
      await locks.withLock('key', entered.open);
      await bodyEnded.opened;
      await locks.withLock('key', () => order.push('entered again'));
    };
    let scope!: Promise<void>;
    const transaction = new Transaction(undefined);
    const committing = transaction.run(async () => {
      await transaction.runBody(() => ((scope = locks.scope(outliving)), entered.opened), true);
      bodyEnded.open();
      await commit.opened;
      order.push('committed');
    });
    await bodyEnded.opened;
    await nextTurn();
    commit.open();
    await Promise.all([committing, scope]);
    expect(order).toEqual(['committed', 'entered again']);
  });

  it('keeps the place of a waiter whose grant runs out before its work can start', async () => {
    const locks = await stage.app();
    const order: number[] = [];
    const blocking = locks.withLock('a', () => blockEventLoop(400));
    const waiters = times(3, (index) => locks.withLock('b', () => order.push(index), { ttl: 300 }));
    await Promise.all([blocking, ...waiters]);
    expect(order).toEqual([0, 1, 2]);
  });

  it('loses only that reader whose maxHold ends, though it shares its lease through a scope', async () => {
    const [ours, theirs] = await stage.pair();
    const held = await theirs.acquire('key');
    const done = latch();
    // The first waiter has a lease of its own, and the next two share one.
    const others = times(2, () => ours.withLock('key', () => done.opened, reader));
    const scoped = ours.scope(async () => {
      await ours.withLock('key', ignore, reader);
      const sibling = ours.withLock('key', () => done.opened.then(() => 'read'), reader);
      const overran = ours.withLock('key', untilLost, { ...reader, maxHold: 50 });
      await failureOf(overran, LockLostError);
      done.open();
      expect(await sibling).toBe('read');
    });
    await held.release();
    const { outcome } = await failureOf(scoped, LockLostError);
    expect(outcome?.status).toBe('fulfilled');
    await Promise.all(others);
  });

  it('lets a key expire once every reader that is left on its lease has run past its maxHold', async () => {
    const [ours, theirs] = await stage.pair({ ttl: 300 });
    const held = await theirs.acquire('key');
    const [hung, written] = [latch(), latch()];
    const quick = times(2, () => ours.withLock('key', () => hung.opened, reader));
    const hang = (lock: HeldLock) => untilLost(lock).then(() => (hung.open(), written.opened));
    const lost = failureOf(ours.withLock('key', hang, { ...reader, maxHold: 20 }), LockLostError);
    await held.release();
    await Promise.all(quick);
    await theirs.withLock('key', written.open);
    await lost;
  });

  it('leaves an inner call its key when its holder loses another key of its list', async () => {
    const locks = await stage.app();
    let inner: Promise<string> | undefined;
    const work = (lock: HeldLock) =>
      (inner = locks.withLock('a', async () => {
        await locks.forceRelease('b');
        return untilLost(lock).then(() => 'kept');
      }));
    await failureOf(locks.withLock(['a', 'b'], work, { reentrant: true }), LockLostError);
    expect(await inner).toBe('kept');
  });

  it.each<[string, (locks: App, work: () => unknown) => Promise<unknown>]>([
    ['withLock', (locks, work) => locks.withLock('key', work)],
    ['scope', (locks, work) => locks.scope(work)],
  ])('refuses an Observable from the work of %s, and names the decorator', async (_, run) => {
    const locks = await stage.app();
    for (const work of [() => of(1), async () => of(1)])
      expect((await failureOf(run(locks, work), TypeError)).message).toContain('@WithLock');
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it.each(['stop', 'loss'])('logs what a leader throws after a %s', async (how) => {
    const locks = await stage.app();
    const [leading, thrown] = [latch(), latch()];
    const leader = locks.lead('key', async (lock) => {
      leading.open();
      await untilLost(lock);
      thrown.open();
      throw new Error('flush failed');
    });
    await leading.opened;
    if (how === 'loss') await locks.forceRelease('key').then(() => thrown.opened);
    await leader.stop();
    expect(stage.logsLike(/threw while .*flush failed/)).toHaveLength(1);
  });

  it('does not log a leader that only passes its abort on', async () => {
    const locks = await stage.app();
    const leading = latch();
    const work = ({ signal }: HeldLock) => (leading.open(), sleep(60_000, undefined, { signal }));
    const leader = locks.lead('key', work);
    await leading.opened;
    await leader.stop();
    expect(stage.logsLike(/threw/)).toEqual([]);
  });
}

export function ticketsInScopes(stage: Stage): void {
  it('admits no waiter to the lease that was detached', async () => {
    const [ours, theirs] = await stage.pair();
    // Only a lease that is a few milliseconds old is handed on, so a slow first round shows nothing.
    for (let round = 0; round < 10; round++) {
      const taken = latch();
      const scoped = ours.scope(async () => {
        const held = await ours.acquire('key');
        taken.open();
        await nextTurn();
        await held.detach(2);
      });
      await taken.opened;
      const isAlone = async () => (await sleep(5), !(await isFree(theirs, 'key')));
      expect(await ours.withLock('key', isAlone)).toBe(true);
      await scoped;
    }
  });

  it.each([[['key']], [['a', 'b', 'key']]])(
    'takes effect on %j when its scope ends well, and a resume elsewhere waits for that',
    async (keys) => {
      const [ours, theirs] = await stage.pair();
      const order: string[] = [];
      const { resumed } = await ours.scope(async () => {
        const ticket = await reserve(ours, keys);
        expect(await ours.tryAcquire('key')).toBeNull();
        const resumed = theirs.resume(ticket).finally(() => order.push('resumed'));
        await sleep(120);
        order.push('ended');
        return { resumed };
      });
      expect([(await resumed)?.keys, order]).toEqual([keys, ['ended', 'resumed']]);
    },
  );

  it('is busy, and not void, for a resume whose wait ends before the scope does', async () => {
    const [ours, theirs] = await stage.pair({ wait: 0 });
    const ticket = await ours.scope(async () => {
      const made = await reserve(ours);
      const { detail } = await failureOf(theirs.resume(made), LockBusyError);
      expect(detail).toContain('has not ended yet');
      return made;
    });
    expect(await theirs.resume(ticket)).not.toBeNull();
  });

  it.each(['in', 'before'])('frees a key that was taken %s a scope that fails', async (when) => {
    const [ours, theirs] = await stage.pair();
    const early = when === 'before' ? await ours.acquire('key') : undefined;
    let resumed: Promise<unknown> | undefined;
    const failing = ours.scope(async () => {
      const ticket = await (early ?? (await ours.acquire('key'))).detach('10m');
      resumed = theirs.resume(ticket);
      throw new Error('rolled back');
    });
    await expect(failing).rejects.toThrow('rolled back');
    expect([await resumed, await isFree(theirs, 'key')]).toEqual([null, true]);
  });

  it('is good again, until its old end, when the scope that resumed it fails', async () => {
    const [ours, theirs] = await stage.pair();
    const ticket = await reserve(theirs, ['a', 'b'], 600_000);
    const buy = (locks: App, pay: () => void) =>
      locks.scope(() => locks.scope(async () => (await locks.resume(ticket))!.release()).then(pay));
    await expect(buy(ours, () => JSON.parse('declined'))).rejects.toThrow('declined');
    expect(await theirs.inspect('b')).toMatchObject({
      holder: 'detached',
      expiresIn: expect.closeTo(600_000, -5),
    });
    await buy(theirs, ignore);
    expect([await ours.resume(ticket), await isFree(ours, ['a', 'b'])]).toEqual([null, true]);
  });

  it('can be resumed, once, in the scope that made it', async () => {
    const [ours, theirs] = await stage.pair();
    const ticket = await ours.scope(async () => {
      const made = await reserve(ours);
      await (await ours.resume(made))!.release();
      expect(await ours.resume(made)).toBeNull();
      await fenceFrom(ours, 'key');
      return made;
    });
    expect([await theirs.resume(ticket), await isFree(theirs, 'key')]).toEqual([null, true]);
  });

  it('is not held up by a call that waits for its key in the scope', async () => {
    const [ours, theirs] = await stage.pair();
    const { ticket, waiter } = await ours.scope(async () => ({
      ticket: await reserve(ours),
      waiter: fenceFrom(ours, 'key'),
    }));
    await queued(theirs, 'key');
    await (await theirs.resume(ticket))!.release();
    await waiter;
  });
}

export function ticketsOnCluster(stage: RedisStage): void {
  it("leaves a list's ticket good when the shard of its last key grants nothing", async () => {
    const locks = await stage.app({ wait: 0 });
    const keys = ['a', 'b', 'c', 'd', 'e', 'f'];
    const ticket = await reserve(locks, keys);
    const layout = new Layout(stage.prefix, true);
    const state = layout.stateKey(layout.slot(layout.redisKey('f')));
    const shard = await stage.primaryOf('f');
    await shard.call('HSET', state, '\0grace', `${Date.now() + 60_000}000`);
    await failureOf(locks.resume(ticket), LockUnavailableError);
    await shard.call('HDEL', state, '\0grace');
    expect((await locks.resume(ticket))?.keys).toEqual(keys);
  });
}

export function crossingsInRedis(stage: RedisStage): void {
  it('tells an inner call in time, while its holder waits for the release of another key', async () => {
    const { locks, proxies } = await stage.proxiedApp({ ttl: 500, redisTimeout: 20_000 });
    const [entered, told] = [latch(), latch()];
    const work = async () => {
      const inner = locks.withLock('key', (lock) => (entered.open(), untilLost(lock)));
      void inner.catch(told.open);
      await entered.opened;
      for (const proxy of proxies.proxies) proxy.blackHole();
    };
    const outer = locks.withLock(['key', 'other'], work, { reentrant: true }).catch(ignore);
    expect(await Promise.race([told.opened.then(() => 'told'), outer])).toBe('told');
  });

  it('ends well for readers that end together after a block', async () => {
    const locks = await stage.app({ ttl: 60_000, restartGrace: 1000 });
    const all = latch();
    let inside = 0;
    const read = () => {
      if (++inside === 5) void nextTurn().then(() => (blockEventLoop(1200), all.open()));
      return all.opened.then(() => 'read');
    };
    const calls = times(5, () => locks.withLock('key', read, reader));
    expect(await Promise.all(calls)).toEqual(times(5, () => 'read'));
  });

  it('sends the requests for one key in the order in which they were made', async () => {
    const log = { log: ignore, warn: ignore, error: ignore };
    const listener = {
      log,
      woken: ignore,
      revoked: ignore,
      wakeAll: ignore,
      renewAll: ignore,
      describe: () => [],
    };
    const options = { redis: sourceOf(stage.topology.target()), prefix: stage.prefix };
    const store = new RedisLockStore(toStoreSettings(options)).open(listener);
    stage.afterTest(() => store.close());
    await store.opened;
    const wanted = { key: 'key', duration: 9000, ttl: 9000, fences: 1, holders: 1 } as any;
    const lease: any = await new Promise((answer) => store.acquire(wanted, answer));
    const answers = await Promise.all([
      new Promise((answer) => lease.renew(9000, undefined, answer)),
      new Promise((answer) => store.acquire(wanted, answer)),
      new Promise((answer) => lease.renew(9000, undefined, answer)),
      new Promise((answer) => lease.release(0, undefined, answer)),
    ]);
    expect(answers.map(({ kind }: any) => kind)).toEqual(['done', 'busy', 'done', 'done']);
  });

  it.each([0, 1])(
    'leaves its ticket good when Redis stalls in step %d of a resume',
    async (step) => {
      const theirs = await stage.app();
      const { locks, proxy } = await stage.proxiedApp({ wait: 0, redisTimeout: 500 });
      const ticket = await reserve(theirs);
      let steps = 0;
      const isStep = (request: Buffer) => request.includes('ticket:') && steps++ === step;
      const stalled = proxy.dropNextReply(isStep).then(() => proxy.refuse());
      await Promise.all([failureOf(locks.resume(ticket), LockUnavailableError), stalled]);
      proxy.heal();
      await waitFor(async () => (await theirs.inspect('key'))?.holder === 'detached', 'the ticket');
      expect(await theirs.resume(ticket)).not.toBeNull();
    },
  );

  it('leaves its ticket good when a resume is cancelled on the way', async () => {
    const theirs = await stage.app();
    const { locks, proxy } = await stage.proxiedApp();
    const ticket = await reserve(theirs);
    proxy.delay(150, 'replies');
    const cancelled = failureOf(locks.resume(ticket), LockCancelledError);
    await waitFor(async () => (await theirs.inspect('key'))?.holder !== 'detached', 'the swap');
    await locks.close();
    await cancelled;
    await waitFor(async () => (await theirs.inspect('key'))?.holder === 'detached', 'the ticket');
    expect(await theirs.resume(ticket)).not.toBeNull();
  });
}
