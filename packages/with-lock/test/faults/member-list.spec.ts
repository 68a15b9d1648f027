import { waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { isScript } from '../support/commands.js';
import { blockEventLoop, isFree, sleep, stopwatch, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { App } from '../support/stage.js';
import { single } from '../support/topologies.js';
import { GRACE } from './suite/data-loss.js';

const stage = new RedisStage(single);
const restart = () => stage.topology.server.restart();
/** So long that a call is served only if the grace ends early. */
const LONG = { restartGrace: 600_000 };
const isServed = (locks: App) => locks.withLock('other', () => true);

describe('a grace', () => {
  it('ends once every app is back, but lasts a second', async () => {
    const [locks] = await stage.pair(LONG);
    const age = stopwatch();
    await restart();
    expect(await locks.withLock('key', age)).toBeGreaterThan(1000);
  });

  it('ends early again after a second restart, in the grace or after it', async () => {
    const [locks, holder] = await stage.pair(LONG);
    const held = await holder.acquire('key');
    await restart();
    await stage.until('key', 'taken');
    for (let again = 0; again < 2; again++) {
      await restart();
      expect([await isServed(locks), await isFree(locks, 'key')]).toEqual([true, false]);
    }
    await held.release();
  });

  it('does not wait for an app that has closed, or for one that boots meanwhile', async () => {
    const [locks, closed] = await stage.pair(LONG);
    await closed.close();
    // A new app is acknowledged only once the first has read a list without the closed one.
    await stage.app(LONG);
    await restart();
    expect(await isServed(await stage.app(LONG))).toBe(true);
    expect(await isServed(locks)).toBe(true);
  });

  it('does not wait for an app that has been dead for its own restartGrace', async () => {
    const locks = await stage.app(LONG);
    const { proxy } = await stage.proxiedApp({ restartGrace: 1000 });
    proxy.refuse();
    const entries = () => stage.topology.server.call('HLEN', `${stage.prefix}\0roll`);
    await waitFor(async () => (await entries()) === 2, 'its entry to be deleted');
    await locks.inspect('key');
    await restart();
    expect(await isServed(locks)).toBe(true);
  });

  it('waits for an app that is away, and ends when it has taken its key back', async () => {
    const rival = await stage.app(LONG);
    const { locks, proxy } = await stage.proxiedApp({ ...LONG, ttl: 60_000 });
    const held = await locks.acquire('key');
    proxy.refuse();
    await restart();
    expect(await unavailability(rival.acquire('key', { wait: 2500 }))).toMatch(GRACE);
    proxy.heal();
    expect([await isServed(rival), await isFree(rival, 'key')]).toEqual([true, false]);
    await held.release();
  });

  it('waits for an app that is back, but cannot take its key back', async () => {
    const rival = await stage.app(LONG);
    const { locks, proxy } = await stage.proxiedApp({ ...LONG, ttl: 60_000 });
    await locks.acquire('key');
    const noWrites = ['EVAL', 'return { err = "NOREPLICAS" }', '0'];
    proxy.rewrite((command) =>
      isScript(command) && command.includes(`${stage.prefix}key`) ? noWrites : undefined,
    );
    await restart();
    expect(await unavailability(rival.acquire('key', { wait: 2500 }))).toMatch(GRACE);
  });

  it('frees a key whose release was lost with the data, though its grant was not', async () => {
    const [rival, holder] = await stage.pair({ ...LONG, ttl: 600_000 });
    const snapshot = await holder.withLock('key', () => stage.topology.server.snapshot());
    await stage.topology.server.restartFrom(snapshot);
    expect(await rival.withLock('key', () => 'served')).toBe('served');
  });

  it('does not end before a limit has back the permits that an old snapshot lacks', async () => {
    const [rival, holder] = await stage.pair({ ...LONG, ttl: 60_000 });
    const limited = { limit: 3 };
    await holder.acquire('key', limited);
    const snapshot = await stage.topology.server.snapshot();
    for (let more = 0; more < 2; more++) await holder.acquire('key', limited);
    await stage.topology.server.restartFrom(snapshot);
    expect(await isServed(rival)).toBe(true);
    expect(await rival.tryAcquire('key', limited)).toBeNull();
  });

  it('ends early after an eviction of everything too', async () => {
    const configure = (name: string, value: string) =>
      stage.onPrimaries('CONFIG', 'SET', name, value);
    await configure('maxmemory-policy', 'allkeys-lru');
    stage.afterTest(restart);
    const [rival, holder] = await stage.pair({ ...LONG, ttl: 60_000 });
    const held = await holder.acquire('key');
    await configure('maxmemory', '1');
    await stage.until('key', 'free');
    await configure('maxmemory', '0');
    expect([await isServed(rival), await isFree(rival, 'key')]).toEqual([true, false]);
    await held.release();
  });

  it('is not begun by a flush, after which it ends early as before', async () => {
    const [locks] = await stage.pair(LONG);
    await stage.onPrimaries('FLUSHALL');
    const head = () => stage.topology.server.call('HGET', `${stage.prefix}\0roll`, '\0head');
    await waitFor(async () => String(await head()).includes('"isOpen":true'), 'a new member list');
    expect(await isFree(locks, 'key')).toBe(true);
    await sleep(1000);
    await restart();
    expect(await isServed(locks)).toBe(true);
  });
});

describe('an app that no other has acknowledged yet', () => {
  /** The first app is cut off, so it remembers a member list with only itself. */
  async function newcomer() {
    const first = await stage.proxiedApp(LONG);
    first.proxy.refuse();
    return { first, ...(await stage.proxiedApp({ ...LONG, ttl: 60_000 })) };
  }

  it('stops trusting its lock before a grace can end without it', async () => {
    const { first, locks, proxy } = await newcomer();
    const { signal } = await locks.acquire('key');
    proxy.refuse();
    await restart();
    first.proxy.heal();
    expect(await first.locks.withLock('key', () => signal.aborted)).toBe(true);
  });

  it('loses no lock by blocking its event loop', async () => {
    const { locks } = await newcomer();
    await locks.withLock('key', async (lock) => {
      blockEventLoop(1500);
      await sleep(1200);
      lock.assertHeld();
    });
  });
});

describe('apps with different settings', () => {
  it('are not paused by one with a ttl of an hour that met the restart, and was closed', async () => {
    const [locks, long] = [await stage.app(), await stage.app({ ttl: '1h' })];
    await restart();
    await waitFor(() => stage.logsLike(GRACE).length === 2, 'both to notice');
    await long.close();
    expect(await locks.withLock('key', () => true, { wait: 15_000 })).toBe(true);
  });

  it('are not paused by one with a restartGrace of an hour that came in a grace, and was closed', async () => {
    const locks = await stage.app({ restartGrace: 3000 });
    const { proxy } = await stage.proxiedApp({ restartGrace: 3000 });
    proxy.refuse();
    await restart();
    await waitFor(() => stage.logsLike(GRACE).length > 0, 'the grace');
    await (await stage.app({ restartGrace: '1h' })).close();
    expect(await locks.withLock('key', () => true, { wait: 15_000 })).toBe(true);
  });

  it.each([{ ttl: 3000 }, { restartGrace: 2000 }])(
    'leave a default holder alone while it is away over a restart, beside an app with %j',
    async (options) => {
      const rival = await stage.app(options);
      const { locks, proxy } = await stage.proxiedApp();
      // It may have to wait this long until the rival's memory has its longer restartGrace.
      await sleep(3000);
      const held = await locks.acquire('key');
      proxy.refuse();
      await restart();
      expect(await unavailability(rival.acquire('key', { wait: 5000 }))).toMatch(GRACE);
      proxy.heal();
      await held.release();
    },
  );
});
