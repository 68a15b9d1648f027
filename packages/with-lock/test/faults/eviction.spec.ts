import { waitFor } from '@app/dev-servers';
import { beforeEach, describe, expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { failureOf, isFree, sleep, times, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { Topology } from '../support/topologies.js';
import { cluster, single } from '../support/topologies.js';
import { expectLocksToSurvive } from './suite/data-loss.js';

describe.each<[string, () => Promise<Topology>]>([
  ['a single Redis', single],
  ['a Cluster', cluster],
])('eviction on %s', (_, start) => {
  const stage = new RedisStage(start);
  const setPolicy = (policy: string) =>
    stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', policy);

  beforeEach(() => stage.onPrimaries('CONFIG', 'RESETSTAT'));

  /** Leaves Redis so little memory that it evicts all that its policy lets it. */
  async function evictAll() {
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory', 1);
    await waitFor(async () => {
      const keyspaces = (await stage.onPrimaries('INFO', 'keyspace')).join();
      return (
        !/expires=[1-9]/.test(keyspaces) &&
        (await stage.onPrimaries('CONFIG', 'SET', 'maxmemory', 0))
      );
    }, 'Redis to evict');
  }

  describe.each(['volatile-lru', 'allkeys-lru'])('under %s', (policy) => {
    beforeEach(() => setPolicy(policy));

    it('leaves every kind of holder its lock', () =>
      expectLocksToSurvive(stage, { restartGrace: 3000 }, evictAll));

    it('lets nobody in beside a holder that is cut off', async () => {
      const rival = await stage.app({ ttl: 2000, restartGrace: 3000 });
      const { locks, proxy } = await stage.proxiedApp({ ttl: 2000, restartGrace: 3000 });
      const { signal } = await locks.acquire('key');
      proxy.refuse();
      await evictAll();
      expect(await rival.withLock('key', () => signal.aborted)).toBe(true);
    });

    it('lets a call end well whose key was evicted since its last renewal', async () => {
      await (await stage.app({ ttl: 600_000 })).withLock('key', evictAll);
      expect(stage.logsLike(/lost the lock/)).toEqual([]);
    });

    it('begins no grace at a first use or after a flush, while nothing has been evicted', async () => {
      const locks = await stage.app({ ttl: 600_000 });
      expect(await isFree(locks, 'key')).toBe(true);
      await stage.onPrimaries('FLUSHALL');
      expect(await isFree(locks, 'key')).toBe(true);
    });
  });

  it('shows an evicted key as held, keeps a ticket, and frees such a key by force', async () => {
    await setPolicy('volatile-ttl');
    const [ours, theirs] = await stage.pair({ ttl: 600_000 });
    const held = await ours.acquire('key');
    const ticket = await (await ours.acquire('seat')).detach(60_000);
    await evictAll();
    expect(await stage.command('EXISTS', 'key')).toBe(0);
    expect(await theirs.inspect('key')).toMatchObject({
      holder: expect.stringContaining(`${process.pid}`),
    });
    expect(await theirs.resume(ticket)).not.toBeNull();
    expect(await theirs.forceRelease('key')).toBe(true);
    await failureOf(held.release(), LockLostError);
    expect(await isFree(theirs, 'key')).toBe(true);
  });

  it('grants nothing for the grace once the lease backup itself was evicted', async () => {
    await setPolicy('allkeys-random');
    const locks = await stage.app({ ttl: 600_000 });
    await locks.acquire('key');
    await evictAll();
    expect(await unavailability((await stage.app()).tryAcquire('key'))).toMatch(
      /restarted or failed over|a slot that was idle/,
    );
  });

  it('takes a minHold back within a short grace, when its lease backup was evicted and the member list was not', async () => {
    await setPolicy('allkeys-lru');
    const [ours, theirs] = await stage.pair({ restartGrace: 1000 });
    const inSlot = (name: string) => `{${stage.prefix}key}${name}`;
    await ours.withLock(inSlot('reserved'), () => {}, { minHold: 600_000 });
    const primary = await stage.primaryOf(inSlot('reserved'));
    const backups = (await primary.call('KEYS', `${stage.prefix}*ledger`)) as string[];
    const entries = await Promise.all(
      backups.map((one) => primary.call('HEXISTS', one, stage.prefix + inSlot('reserved'))),
    );
    const backup = backups[entries.indexOf(1)];
    // In one packet, so that no app sees the policy that spares the member list.
    await stage
      .client({ host: '127.0.0.1', port: primary.port })
      .pipeline()
      .config('SET', 'maxmemory-policy', 'volatile-lru')
      .config('SET', 'maxmemory', 1)
      .config('SET', 'maxmemory', 0)
      .config('SET', 'maxmemory-policy', 'allkeys-lru')
      .del(stage.prefix + inSlot('reserved'))
      .del(backup!)
      .exec();
    await theirs.withLock(inSlot('other'), () => {}, { wait: Infinity });
    expect(await isFree(theirs, inSlot('reserved'))).toBe(false);
  });

  it('leaves no backup entry of a minHold that has ended', async () => {
    await setPolicy('volatile-lru');
    const locks = await stage.app({ restartGrace: 1000 });
    await locks.withLock('key', () => {}, { minHold: 200 });
    const client = stage.client();
    await waitFor(async () => {
      const backups = (
        await stage.onPrimaries('KEYS', `${stage.prefix}*ledger`)
      ).flat() as string[];
      const entries = await Promise.all(
        backups.map((backup) => client.hexists(backup, `${stage.prefix}key`)),
      );
      return !entries.includes(1);
    }, 'the backup entry to go');
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it('does not write a minHold again while nothing is evicted', async () => {
    await setPolicy('allkeys-lru');
    const locks = await stage.app({ restartGrace: 1000 });
    await locks.withLock('key', () => {}, { minHold: 60_000 });
    await stage.onPrimaries('CONFIG', 'RESETSTAT');
    await sleep(1200);
    expect((await stage.onPrimaries('INFO', 'commandstats')).join()).not.toContain('cmdstat_set:');
  });

  it('leaves no backup entry of a lock that was released', async () => {
    await setPolicy('volatile-lru');
    const locks = await stage.app();
    await Promise.all(times(20, (call) => locks.withLock(`key:${call % 5}`, () => {})));
    const client = stage.client();
    const backups = (await stage.onPrimaries('KEYS', `${stage.prefix}*ledger`)).flat() as string[];
    const fields = await Promise.all(backups.map((backup) => client.hkeys(backup)));
    expect(fields.flat().filter((field) => !field.startsWith('\0'))).toEqual([]);
  });
});

describe('a server that may evict', () => {
  const stage = new RedisStage(single);

  it('is noticed when its policy changes under a running app', async () => {
    await (await stage.app({ ttl: 60_000, restartGrace: 1000 })).acquire('key');
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    const entry = () =>
      stage.topology.server.call('HGET', `${stage.prefix}\0ledger`, `${stage.prefix}key`);
    expect(await waitFor(entry, 'the backup entry')).toContain(await stage.command('GET', 'key'));
  });

  it('frees no evicted key when eviction is turned off a moment later', async () => {
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    await (await stage.app({ ttl: 600_000 })).acquire('key');
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory', 1);
    await stage.until('key', 'free');
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory', 0);
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
    expect(await isFree(await stage.app(), 'key')).toBe(false);
  });

  it('has a ticket work once, though an app has yet to notice the policy', async () => {
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
    await stage.onPrimaries('CONFIG', 'RESETSTAT');
    const unaware = await stage.app();
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    const aware = await stage.app();
    const ticket = await (await aware.acquire('key')).detach(60_000);
    await (await unaware.resume(ticket))!.release();
    expect(await aware.resume(ticket)).toBeNull();
  });

  it("has a dead holder's entry swept from its lease backup", async () => {
    const [backup, key] = [`${stage.prefix}\0ledger`, `${stage.prefix}key`];
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    await stage.app({ restartGrace: 1000 });
    const child = await stage.process({ ttl: 1000 });
    await child.run('acquire', 'key', {});
    expect(await stage.topology.server.call('HEXISTS', backup, key)).toBe(1);
    await child.kill();
    await waitFor(
      async () => (await stage.topology.server.call('HEXISTS', backup, key)) === 0,
      'the sweep',
    );
  });
});
