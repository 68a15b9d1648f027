import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import type { HeldLock, LockOptions } from 'nestjs-with-lock';
import { LockLostError } from 'nestjs-with-lock';
import { abortOf, failureOf, isFree, latch, nextTurn } from '../../support/observe.js';
import { queued, sleep, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

const reader = { mode: 'shared' } as const;
const three = { limit: 3 };
const ignore = () => undefined;

export function sharing(stage: Stage): void {
  it('lets as many in as the limit, in all apps together, and no more', async () => {
    const apps = await stage.pair();
    const filled = latch();
    let [inside, most] = [0, 0];
    const work = async () => {
      most = Math.max(most, ++inside);
      if (inside === 3) filled.open();
      await filled.opened.then(() => nextTurn());
      inside--;
    };
    const options = { ...three, ttl: 10_000 };
    await Promise.all(times(100, (call) => apps[call % 2]!.withLock('key', work, options)));
    expect(most).toBe(3);
    // A permit may be granted to a waiter that a holder has served meanwhile. It is given back on arrival.
    await waitFor(async () => !(await apps[0].inspect('key')), 'the last permit to be free', 5000);
  });

  it('lets as many tries in as fit, by their weight', async () => {
    const locks = await stage.app();
    const tries = (weight: number) =>
      Promise.all(times(4, () => locks.tryAcquire('key', { limit: 10, weight })));
    expect((await tries(4)).filter(Boolean)).toHaveLength(2);
    expect((await tries(1)).filter(Boolean)).toHaveLength(2);
  });

  it.each<[string, LockOptions, LockOptions]>([
    ['a plain lock beside a limit', three, {}],
    ['a limit beside a plain lock', { limit: 1 }, three],
    ['a reader beside a limit', three, reader],
    ['a writer beside a reader', reader, {}],
    ['a reader beside a writer', {}, reader],
  ])('has %s wait', async (_, first, second) => {
    const apps = await stage.pair();
    const held = await apps[0].acquire('key', first as object);
    for (const locks of apps) expect(await locks.tryAcquire('key', second as object)).toBeNull();
    const waiter = apps[1].withLock('key', () => 'served', second);
    await held.release();
    expect(await waiter).toBe('served');
  });

  it('lets all readers in side by side, and the writer after the last', async () => {
    const apps = await stage.pair();
    const readers = await Promise.all(times(40, (call) => apps[call % 2]!.acquire('key', reader)));
    const writer = apps[0].withLock('key', () => readers.length);
    while (readers.length > 0) await readers.pop()!.release();
    expect(await writer).toBe(0);
  });

  it.each<[string, object, object]>([
    ['reader pass a waiting writer', reader, {}],
    ['light call pass a waiting heavy one', three, { limit: 3, weight: 3 }],
  ])('lets no new %s, in any app', async (_, light, heavy) => {
    const [ours, theirs] = await stage.pair();
    const order: string[] = [];
    const held = await ours.acquire('key', light);
    const calls = [theirs.withLock('key', () => order.push('heavy'), heavy)];
    await queued(ours, 'key');
    calls.push(
      ...[ours, theirs].map((locks) => locks.withLock('key', () => order.push('light'), light)),
    );
    await queued(ours, 'key', 2);
    await held.release();
    await Promise.all(calls);
    expect(order).toEqual(['heavy', 'light', 'light']);
  });

  it("does not let a reader use its app's earlier place to pass a writer", async () => {
    const [holder, readers, writers] = [await stage.app(), await stage.app(), await stage.app()];
    const order: string[] = [];
    const held = await holder.acquire('key');
    const calls = [readers.withLock('key', () => order.push('early'), reader)];
    await queued(holder, 'key');
    calls.push(writers.withLock('key', () => order.push('writer')));
    await queued(holder, 'key', 2);
    calls.push(readers.withLock('key', () => order.push('late'), reader));
    await held.release();
    await Promise.all(calls);
    expect(order).toEqual(['early', 'writer', 'late']);
  });

  it('serves the light call behind a heavy one that gives up', async () => {
    const [ours, theirs] = await stage.pair();
    await ours.acquire('key', three);
    const heavy = theirs.tryAcquire('key', { limit: 3, weight: 3, wait: 50 });
    expect(await theirs.withLock('key', () => heavy, three)).toBeNull();
  });

  it('frees the permit of a holder that stops renewing, while the others go on', async () => {
    const [ours, theirs] = await stage.pair({ ttl: 1500 });
    const options = { limit: 2 };
    const alive = await theirs.acquire('key', options);
    await ours.acquire('key', { ...options, maxHold: 1 });
    await theirs.acquire('key', options);
    await sleep(100);
    await alive.release();
  });

  it('keeps only its own permit for a minHold', async () => {
    const locks = await stage.app();
    await locks.withLock('key', ignore, { limit: 2, minHold: 60_000 });
    const tries = await Promise.all(times(2, () => locks.tryAcquire('key', { limit: 2 })));
    expect(tries.filter(Boolean)).toHaveLength(1);
  });

  it('shares each key of a list', async () => {
    const [ours, theirs] = await stage.pair();
    await Promise.all([ours, theirs].map((locks) => locks.acquire(['a', 'b'], reader)));
    expect([await isFree(ours, 'a'), await isFree(ours, 'b')]).toEqual([false, false]);
  });

  it('lets different limits share a key, up to the smallest among its holders', async () => {
    const [ours, theirs] = await stage.pair();
    const tries = async (locks: typeof ours, limit: number) =>
      (await Promise.all(times(6, () => locks.tryAcquire('key', { limit })))).filter(Boolean);
    const small = await ours.acquire('key', three);
    expect(await tries(theirs, 5)).toHaveLength(2);
    expect(await ours.inspect('key')).toMatchObject({ limit: 3 });
    await small.release();
    expect(await tries(ours, 2)).toHaveLength(0);
    expect(await tries(ours, 6)).toHaveLength(3);
    expect(await ours.inspect('key')).toMatchObject({ limit: 5 });
  });

  it.each<[string, object]>([
    ['a limit', { limit: 1000, maxHold: 60_000 }],
    ['readers', { ...reader, maxHold: 60_000, minHold: 1 }],
  ])('has a few leases for 300 holders of %s that come one by one', async (_, options) => {
    const locks = await stage.app();
    const held = [];
    while (held.length < 300) held.push(await locks.acquire('key', options));
    expect((await locks.inspect('key'))!.holders.length).toBeLessThanOrEqual(4);
    await Promise.all(held.map((handle) => handle.release()));
    await locks.withLock('key', ignore);
  });

  it("gives each holder's permits back as it ends, while the others of its lease go on", async () => {
    const [ours, theirs] = await stage.pair();
    const light = await ours.acquire('key', { limit: 5 });
    const heavy = await ours.acquire('key', { limit: 5, weight: 4 });
    const waiter = theirs.acquire('key', { limit: 5, weight: 4 });
    await queued(ours, 'key');
    await heavy.release();
    await waiter;
    expect(await theirs.tryAcquire('key', { limit: 5 })).toBeNull();
    await light.release();
    expect(await theirs.tryAcquire('key', { limit: 5 })).not.toBeNull();
  });

  it.each<[string, LockOptions]>([
    ['has run past its maxHold', { maxHold: 1 }],
    ['has ended, once its minHold has', { minHold: 100 }],
  ])('frees the permit of a holder that %s, while its lease serves another', async (_, more) => {
    const [ours, theirs] = await stage.pair({ ttl: more.maxHold ? 1500 : 60_000 });
    const writer = await theirs.acquire('key');
    const [first, second, third] = [{}, { minHold: more.minHold }, more].map((options) =>
      ours.acquire('key', { limit: 3, ...options }),
    );
    await writer.release();
    const [going, ending] = await Promise.all([second!, third!, first!]);
    if (more.minHold) await ending.release();
    await theirs.acquire('key', { limit: 3 });
    await going.release();
  });

  it('lets a reader in beneath a reader, though a writer waits, and gives it a life of its own', async () => {
    const [ours, theirs] = await stage.pair();
    let writer: Promise<unknown> | undefined;
    const work = async (outer: HeldLock) => {
      writer = theirs.withLock('key', ignore);
      await queued(ours, 'key');
      const inner = (lock: HeldLock) => abortOf(lock.signal);
      await failureOf(
        ours.withLock('key', inner, { ...reader, wait: 0, maxHold: 5 }),
        LockLostError,
      );
      outer.assertHeld();
    };
    await ours.withLock('key', work, reader);
    await writer;
  });

  it('has no fence', async () => {
    const held = await (await stage.app()).acquire('key', three);
    expect(() => held.fence).toThrow(/no fence/);
    expect(() => held.fenceOf('key')).toThrow(/no fence/);
  });

  it.each<[string, LockOptions, LockOptions]>([
    ['a writer beneath a reader', reader, {}],
    ['a writer beneath a reentrant reader', { ...reader, reentrant: true }, {}],
    ['a heavier call', three, { limit: 3, weight: 2 }],
  ])('fails %s at once, and says why', async (_, outer, inner) => {
    const locks = await stage.app({ wait: Infinity });
    const call = locks.withLock('key', () => locks.withLock('key', ignore, inner), outer);
    await expect(call).rejects.toThrow(/asks for more of "key" than its own caller/);
  });

  it('lets the readers of a reentrant writer in, side by side', async () => {
    const locks = await stage.app();
    const both = latch();
    let inside = 0;
    const read = () => (++inside === 2 ? both.open() : both.opened);
    const work = () => Promise.all(times(2, () => locks.withLock('key', read, reader)));
    await locks.withLock('key', work, { reentrant: true });
    expect(inside).toBe(2);
  });

  it('shows every holder, and takes the key from all of them by force', async () => {
    const [ours, theirs] = await stage.pair();
    const held = [
      await ours.acquire('key', { limit: 5, weight: 2 }),
      await theirs.acquire('key', { limit: 5 }),
    ];
    const holder = expect.stringContaining(`:${process.pid}`);
    const expected = {
      key: 'key',
      limit: 5,
      holder,
      holders: [
        { holder, weight: 2 },
        { holder, weight: 1 },
      ],
    };
    expect(await ours.inspect('key')).toMatchObject(expected);
    for await (const lock of ours.list()) expect(lock).toMatchObject(expected);
    expect(await ours.forceRelease('key')).toBe(true);
    await Promise.all(held.map(({ signal }) => abortOf(signal)));
    expect(await isFree(theirs, 'key')).toBe(true);
  });

  it('tells a holder whose lease is gone', async () => {
    const held = await (await stage.app()).acquire('key', reader);
    await stage.evict('key');
    await failureOf(held.release(), LockLostError);
  });
}

export function leaders(stage: Stage): void {
  const untilStopped =
    (log: string[], name: string) =>
    async ({ signal }: HeldLock) => {
      log.push(`${name} leads`);
      await abortOf(signal).then(() => nextTurn());
      log.push(`${name} ends`);
    };

  it.each(['stop', 'close'])(
    'has one app lead, and the next once its work has settled after %s()',
    async (how) => {
      const [ours, theirs] = await stage.pair({ shutdownTimeout: 10_000, ttl: 60_000, wait: 0 });
      const log: string[] = [];
      const first = ours.lead('key', untilStopped(log, 'first'));
      await waitFor(() => first.leading, 'the first to lead');
      const second = theirs.lead('key', untilStopped(log, 'second'));
      await queued(ours, 'key');
      expect(second.leading).toBe(false);
      await (how === 'stop' ? first.stop() : ours.close());
      await waitFor(() => second.leading, 'the second to lead');
      expect(log).toEqual(['first leads', 'first ends', 'second leads']);
      expect([first.leading, stage.logsLike(/lost|threw/)]).toEqual([false, []]);
    },
  );

  it('stands again after a loss', async () => {
    const locks = await stage.app();
    const log: string[] = [];
    const leader = locks.lead('key', untilStopped(log, 'it'));
    await waitFor(() => leader.leading, 'it to lead');
    await locks.forceRelease('key');
    expect(leader.leading).toBe(false);
    await waitFor(() => leader.leading, 'it to lead again');
    expect(log).toEqual(['it leads', 'it ends', 'it leads']);
    expect(stage.logsLike(/lost|threw/)).toEqual([expect.stringContaining('lost the lock')]);
  });

  it('logs a throw, and stands again after a pause that grows', async () => {
    const locks = await stage.app();
    const starts: number[] = [];
    const leader = locks.lead('key', () => {
      starts.push(performance.now());
      throw new Error('from the work');
    });
    await waitFor(() => stage.logsLike(/from the work/).length >= 3, 'three terms');
    await leader.stop();
    expect(starts[1]! - starts[0]!).toBeGreaterThanOrEqual(100);
    expect(starts[2]! - starts[1]!).toBeGreaterThanOrEqual(200);
  });

  it('leaves the queue when it is stopped while it stands by', async () => {
    const [ours, theirs] = await stage.pair();
    await theirs.acquire('key');
    const leader = ours.lead('key', ignore);
    await queued(theirs, 'key');
    await leader.stop();
    await queued(theirs, 'key', 0);
    expect(stage.logs).toEqual([]);
  });

  it('is no part of the scope in which it was started', async () => {
    const locks = await stage.app();
    await locks.scope(async () => {
      const leader = locks.lead('key', ({ signal }) => abortOf(signal));
      await waitFor(() => leader.leading, 'it to lead');
      await leader.stop();
      expect(await locks.inspect('key')).toBeNull();
    });
  });
}

export function tickets(stage: Stage): void {
  it('keeps the key with no app behind it, and gives it once, with a higher fence', async () => {
    const [first, second, third] = [await stage.app(), await stage.app(), await stage.app()];
    const old = await first.acquire('seat: 7/ä');
    const ticket = await old.detach('10m');
    await first.close();
    expect(encodeURIComponent(ticket)).toBe(ticket);
    expect(() => old.assertHeld()).toThrow(LockLostError);
    expect(await second.inspect('seat: 7/ä')).toMatchObject({
      holder: 'detached',
      expiresIn: expect.closeTo(600_000, -5),
    });
    const resumed = (
      await Promise.all([second, third, second].map((locks) => locks.resume(ticket)))
    ).filter(Boolean);
    expect(resumed).toHaveLength(1);
    expect(resumed[0]!.fence).toBeGreaterThan(old.fence);
    expect(await isFree(third, 'seat: 7/ä')).toBe(false);
    await resumed[0]!.release();
    expect(await third.resume(ticket)).toBeNull();
  });

  it('passes those who wait for the key, in its own app too', async () => {
    const locks = await stage.app();
    const held = await locks.acquire('key');
    const waiter = locks.withLock('key', ({ fence }) => fence);
    const ticket = await held.detach(60_000);
    await queued(locks, 'key');
    const resumed = (await locks.resume(ticket))!;
    await resumed.release();
    expect(await waiter).toBeGreaterThan(resumed.fence);
  });

  it("gives null once it has expired, and leaves the next holder's lock alone", async () => {
    const [ours, theirs] = await stage.pair();
    const ticket = await (await ours.acquire('key')).detach(50);
    const next = await theirs.acquire('key');
    expect(await ours.resume(ticket)).toBeNull();
    await next.release();
  });

  it('is not given for the key of an enclosing call', async () => {
    const locks = await stage.app();
    const work = async () => {
      const inner = await locks.acquire('key');
      await expect(inner.detach(60_000)).rejects.toThrow(/enclosing call/);
      await inner.release();
    };
    await locks.withLock('key', work, { reentrant: true });
  });

  it('serves a list, and can be detached again', async () => {
    const [ours, theirs] = await stage.pair();
    const first = await (await ours.acquire(['a', 'b'])).detach(60_000);
    const second = await (await theirs.resume(first))!.detach(60_000);
    expect(await ours.resume(first)).toBeNull();
    expect((await ours.resume(second))?.keys).toEqual(['a', 'b']);
  });

  it('is refused if it is malformed, and void if its secret is wrong', async () => {
    const locks = await stage.app();
    const ticket = await (await locks.acquire('key')).detach(60_000);
    for (const text of ['', 'ticket', ticket.slice(0, -2), `${ticket} `, undefined]) {
      await expect(locks.resume(text!)).rejects.toThrow(TypeError);
    }
    expect(await locks.resume('x'.repeat(24) + ticket.slice(24))).toBeNull();
    expect(await locks.resume(ticket)).not.toBeNull();
  });

  it('is not given for a shared key, a wrong time, or a handle that is lost or released', async () => {
    const locks = await stage.app();
    await expect((await locks.acquire('shared', three)).detach(1000)).rejects.toThrow(/plain lock/);
    const held = await locks.acquire('key');
    await expect(held.detach(-1)).rejects.toThrow(TypeError);
    held.assertHeld();
    await stage.evict('key');
    await failureOf(held.detach(60_000), LockLostError);
    await failureOf(held.detach(60_000), LockLostError);
    expect(await isFree(locks, 'key')).toBe(true);
  });
}
