import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openDirectory } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { abortOf, expectRising, fenceFrom, isFree } from '../support/observe.js';
import { nextTurn, queued, sleep, times } from '../support/observe.js';
import { reportOn } from '../support/reports.js';
import { median, WOKEN_WITHIN } from '../support/wake-ups.js';
import type { MixedStage } from './mixed-stage.js';

/** Renewals of such a lease are rare, so a holder that soon knows of its loss was told. */
const LONG_TTL = 600_000;

export function plainLocks(stage: MixedStage): void {
  it('keeps each version out while the other holds the key', async () => {
    const locks = await stage.app();
    const held = await locks.acquire('key');
    expect(await stage.released.run('isFree', 'key')).toBe(false);
    await held.release();
    await stage.released.run('acquire', 'key', { wait: 0 });
    expect(await isFree(locks, 'key')).toBe(false);
    await stage.released.run('release');
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it("keeps each version out during the other's minHold", async () => {
    const locks = await stage.app();
    await locks.withLock('ours', () => undefined, { minHold: 60_000 });
    await stage.released.run('acquire', 'theirs', { minHold: 60_000 });
    await stage.released.run('release');
    expect(await stage.released.run('isFree', 'ours')).toBe(false);
    expect(await isFree(locks, 'theirs')).toBe(false);
  });

  it('has one holder at a time, with rising fences, while both contend', async () => {
    const directory = await openDirectory();
    stage.afterTest(() => directory.release());
    const file = join(directory.path, 'fences');
    await writeFile(file, '0');
    const [blocker, current] = await Promise.all([stage.app(), stage.process()]);
    const held = await blocker.acquire('key');
    const runs = [current, stage.released].map((one) =>
      one.run('appendFences', 'key', file, 10, 30),
    );
    await queued(blocker, 'key', 2);
    await held.release();
    await Promise.all(runs);
    const fences = (await readFile(file, 'utf8')).split(' ').map(Number);
    expect(fences).toHaveLength(1 + 2 * 10 * 30);
    expectRising(fences);
  });

  it('raises the fence each time that a free key changes version', async () => {
    const locks = await stage.app();
    const fences = [];
    for (let round = 0; round < 20; round++) {
      fences.push(await fenceFrom(locks, 'key'), await stage.released.run('fenceFrom', 'key'));
    }
    expectRising(fences);
  });

  it('serves the waiters of both versions in the order that they came', async () => {
    const [holder, first, last] = await Promise.all([stage.app(), stage.app(), stage.app()]);
    const held = await holder.acquire('key');
    const fences = [];
    for (const ask of [
      () => fenceFrom(first, 'key'),
      () => stage.released.run('fenceFrom', 'key'),
      () => fenceFrom(last, 'key'),
    ]) {
      await queued(holder, 'key', fences.push(ask()));
    }
    await held.release();
    expectRising([held.fence, ...(await Promise.all(fences))]);
  });
}

export function waiting(stage: MixedStage): void {
  it("gives the released version a turn on a key that today's never leaves idle", async () => {
    const locks = await stage.app();
    let isServed = false;
    const caller = async () => {
      while (!isServed) await locks.withLock('key', () => nextTurn());
    };
    const callers = times(3, caller);
    await stage.until('key', 'taken');
    const fence = await stage.released.run('fenceFrom', 'key').finally(() => (isServed = true));
    await Promise.all(callers);
    expect(await fenceFrom(locks, 'key')).toBeGreaterThan(fence);
  });

  it("wakes each version's waiter at the other's release", async () => {
    const locks = await stage.app();
    const delayOf = async (waiter: Promise<unknown>, release: () => Promise<unknown>) => {
      await queued(locks, 'key');
      const releasedAt = performance.now();
      await Promise.all([release(), waiter]);
      return performance.now() - releasedAt;
    };
    const [theirs, ours] = [[], []] as [number[], number[]];
    for (let round = 0; round < 5; round++) {
      const held = await locks.acquire('key');
      theirs.push(await delayOf(stage.released.run('acquire', 'key', {}), () => held.release()));
      ours.push(await delayOf(fenceFrom(locks, 'key'), () => stage.released.run('release')));
    }
    expect(median(theirs)).toBeLessThan(WOKEN_WITHIN);
    expect(median(ours)).toBeLessThan(WOKEN_WITHIN);
  });

  it('serves the released version in its turn, among many apps that have waited long', async () => {
    const apps = await Promise.all(times(40, () => stage.app({ wait: 25_000 })));
    const holder = await stage.app();
    await stage.rebootReleased({ wait: 25_000 });
    const held = await holder.acquire('key');
    const asks = apps.map((locks) => () => fenceFrom(locks, 'key'));
    asks.splice(20, 0, () => stage.released.run('fenceFrom', 'key'));
    const fences = [];
    for (const ask of asks) await queued(holder, 'key', fences.push(ask()));
    // Long enough for the released version to rewrite the queue, and drop whom it takes for dead.
    await sleep(2000);
    await held.release();
    expectRising(await Promise.all(fences));
  });
}

export function operating(stage: MixedStage): void {
  it("lets the released version inspect, list and free today's key", async () => {
    const [locks, other] = await stage.pair();
    const held = await locks.acquire('key', { ttl: LONG_TTL });
    const waiter = fenceFrom(other, 'key');
    await queued(locks, 'key');
    const info = {
      key: 'key',
      holder: expect.stringMatching(`:${process.pid}$`),
      waitingProcesses: 1,
    };
    expect(await stage.released.run('inspect', 'key')).toMatchObject(info);
    expect(await stage.released.run('list')).toMatchObject([info]);

    expect(await stage.released.run('forceRelease', 'key')).toBe(true);
    await abortOf(held.signal);
    expect(await waiter).toBeGreaterThan(held.fence);
    await expect(held.release()).rejects.toThrow(LockLostError);
  });

  it('asks the released version what it does, which neither answers nor is harmed', async () => {
    const locks = await stage.app();
    await stage.released.run('acquire', 'a key', { ttl: LONG_TTL });
    expect(await reportOn(locks, 'a key', 200)).toMatchObject({ status: 'silent' });
    await stage.released.run('release');
  });

  it("inspects, lists and frees the released version's key", async () => {
    const locks = await stage.app();
    const fence = await stage.released.run('acquire', 'key', { ttl: LONG_TTL });
    const info = { key: 'key', holder: expect.stringMatching(`:${stage.released.pid}$`) };
    expect(await locks.inspect('key')).toMatchObject(info);
    const listed = [];
    for await (const found of locks.list()) listed.push(found);
    expect(listed).toMatchObject([info]);

    expect(await locks.forceRelease('key')).toBe(true);
    await stage.released.run('untilLost');
    expect(await fenceFrom(locks, 'key')).toBeGreaterThan(fence);
  });
}
