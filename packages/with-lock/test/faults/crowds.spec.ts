import { waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { isFree, queued, SLACK, sleep, stopwatch, times } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';

const stage = new RedisStage(single);
const state = () => `${stage.prefix}\0state`;
const redis = (command: string, ...args: (string | number)[]) =>
  stage.topology.server.call(command, ...args);

/** Places that last 20 s, of processes that will never ask again. */
function deadWaiters(count: number): string {
  const ends = (Date.now() + 20_000) * 1000;
  return times(count, (pid) => `wl:dead-host-of-the-test:${pid}:AbCd_-12=${ends}`).join(' ');
}

async function callsOf(command: string): Promise<number> {
  return Number(
    new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(
      String(await redis('INFO', 'commandstats')),
    )?.[1] ?? 0,
  );
}

describe('many processes that wait for one key', () => {
  it('are served in order, those far back too', async () => {
    const [holder, ...apps] = await Promise.all(times(41, () => stage.app({ wait: Infinity })));
    const held = await holder!.acquire('key');
    const order: number[] = [];
    const calls = [];
    for (const [place, app] of apps.entries()) {
      calls.push(app.withLock('key', () => order.push(place)));
      await queued(app, 'key', place + 1);
    }
    await sleep(1200);
    await held.release();
    await Promise.all(calls);
    expect(order).toEqual(times(40, (place) => place));
  });

  it('have one that is far back recheck without reading the queue', async () => {
    const [holder, last] = await stage.pair({ ttl: 60_000, restartGrace: 0 });
    await holder.acquire('key');
    await redis('HSET', state(), `${stage.prefix}key`, deadWaiters(500));
    last.acquire('key').catch(() => undefined);
    await queued(holder, 'key', 501);
    const [reads, looks] = [await callsOf('hmget'), await callsOf('pttl')];
    await waitFor(async () => (await callsOf('pttl')) >= looks + 2, 'two rechecks');
    expect(await callsOf('hmget')).toBe(reads);
  });

  it('hold the one live waiter up for a second or two, though 500 dead ones have long places', async () => {
    const [holder, last] = await stage.pair();
    const held = await holder.acquire('key');
    await redis('HSET', state(), `${stage.prefix}key`, deadWaiters(500));
    const waiter = last.acquire('key');
    await queued(holder, 'key', 501);
    const elapsed = stopwatch();
    await held.release();
    await waiter;
    expect(elapsed()).toBeLessThan(2000 + 2 * SLACK);
  });
});

describe('many holders of one key', () => {
  it('share a few leases if they are readers of one process, however they arrive', async () => {
    const [ours, theirs] = await stage.pair();
    const readers = [];
    while (readers.length < 200) readers.push(await ours.acquire('key', { mode: 'shared' }));
    expect((await ours.inspect('key'))?.holders).toHaveLength(4);
    const last = readers.pop()!;
    for (const reader of readers) await reader.release();
    expect(await isFree(theirs, 'key')).toBe(false);
    await last.release();
    expect(await isFree(theirs, 'key')).toBe(true);
  });

  it('each keep their permit at the largest limit, and leave nothing', async () => {
    const locks = await stage.app({ ttl: 4500 });
    const held = await Promise.all(times(1000, () => locks.acquire('key', { limit: 1000 })));
    await sleep(2000);
    expect(await locks.tryAcquire('key', { limit: 1000 })).toBeNull();
    await Promise.all(held.map((handle) => handle.release()));
    expect(await stage.command('EXISTS', 'key')).toBe(0);
  });

  it('let no reader pass a writer whose process asks rarely', async () => {
    const [readers, late, writers] = [
      await stage.app(),
      await stage.app(),
      await stage.app({ wait: Infinity }),
    ];
    const others = times(9000, (key) => `other:${key}`);
    await Promise.all(
      times(9, (list) => readers.acquire(others.slice(list * 1000, (list + 1) * 1000))),
    );
    await readers.acquire('key', { mode: 'shared' });
    for (const key of [...others, 'key']) writers.acquire(key).catch(() => undefined);
    await queued(readers, 'key');
    expect(await late.tryAcquire('key', { mode: 'shared', wait: 1500 })).toBeNull();
  });
});

describe('one process that waits for many keys', () => {
  it('leaves no field behind after its death, once the state has had its upkeep', async () => {
    const locks = await stage.app();
    const entry = `wl:dead:1:AbCd_-12=${Date.now() * 1000}`;
    const fields = times(10_000, (key) => [`${stage.prefix}${key}`, entry]).flat();
    // A highest fence from the period before makes the upkeep due.
    await redis('HSET', state(), '\0fence', (Date.now() - 15_000) * 1000, ...fields);
    expect(await isFree(locks, 'key')).toBe(true);
    expect(await redis('HKEYS', state())).toEqual(['\0fence']);
  });

  it('has its dead fields swept though nothing is granted', async () => {
    const [holder, waiter] = await stage.pair();
    await holder.acquire('key');
    await redis('HSET', state(), `${stage.prefix}dead`, `wl:dead:1:AbCd_-12=${Date.now() * 1000}`);
    await redis('PEXPIRE', state(), 20_000);
    await waiter.tryAcquire('key', { wait: 20 });
    expect(await redis('HEXISTS', state(), `${stage.prefix}dead`)).toBe(0);
  });

  it('rechecks each less often, and has its calls end on time', async () => {
    const [count, wait] = [16_000, 3000];
    const waiter = await stage.app({ redisTimeout: 10_000 });
    const keys = times(count, (key) => `key:${key}`);
    // A dead holder, since a live one's renewals would fill a starved process.
    const setAll = `for key = 0, ${count - 1} do
      redis.call('SET', ARGV[1] .. key, 'wl:dead:1:AbCd_-12:1', 'PX', 90000) end`;
    await redis('EVAL', setAll, 0, `${stage.prefix}key:`);
    stage.afterTest(() => redis('FLUSHALL'));
    const before = await callsOf('mget');
    const elapsed = stopwatch();
    const calls = keys.map((key) =>
      waiter.withLock(key, () => 'ran', { wait, onBusy: () => 'busy' }),
    );
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['busy']));
    // With few keys, each is asked for every 500 ms.
    const mostAsks = elapsed() / 750;
    expect(((await callsOf('mget')) - before) / count).toBeLessThan(mostAsks);
  });
});
