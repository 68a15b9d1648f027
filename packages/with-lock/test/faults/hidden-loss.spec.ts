import type { RedisServer, Rewrite } from '@app/dev-servers';
import {
  startProxies,
  startProxy,
  startRedis,
  startReplica,
  starve,
  waitFor,
} from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { isFree, sleep, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { AppOptions } from '../support/stage.js';
import { sourceOf } from '../support/target.js';
import { cluster, single } from '../support/topologies.js';
import { GRACE } from './suite/data-loss.js';

/** Has Redis answer `INFO` with each match of the Lua pattern replaced. */
const editInfo =
  (pattern: string, replacement = ''): Rewrite =>
  ([name, section = 'default']) =>
    /^info$/i.test(name!)
      ? [
          'EVAL',
          "return (redis.call('INFO', ARGV[1]):gsub(ARGV[2], ARGV[3]))",
          '0',
          section,
          pattern,
          replacement,
        ]
      : undefined;
const without = (field: string) => editInfo(`${field}:[^\n]*\n`);

async function evictAll(server: RedisServer) {
  await server.call('CONFIG', 'SET', 'maxmemory', 1);
  await waitFor(
    async () => !/expires=[1-9]/.test(String(await server.call('INFO', 'keyspace'))),
    'evictions',
  );
  await server.call('CONFIG', 'SET', 'maxmemory', 0);
}

describe('a loss that INFO does not show', () => {
  const stage = new RedisStage(single);

  async function appAt(server: RedisServer, rewrite?: Rewrite, options: AppOptions = {}) {
    const proxy = await startProxy(server.port);
    stage.afterTest(() => proxy.stop());
    if (rewrite) proxy.rewrite(rewrite);
    return { proxy, locks: await stage.app({ redis: proxy.url, ttl: 60_000, ...options }) };
  }

  async function serverWith(...args: string[]) {
    const server = await startRedis({ args });
    stage.afterTest(() => server.stop());
    return server;
  }

  /** The replica is older than any grace, so its uptime would be good news. */
  async function oldReplicaOf(primary: RedisServer) {
    const replica = await startReplica(primary);
    stage.afterTest(() => replica.stop());
    await sleep(12_000);
    return replica;
  }

  it('lets no second holder in where master_replid2 is missing, and says what it cannot tell', async () => {
    const primary = await serverWith();
    const replica = await oldReplicaOf(primary);
    const rival = await appAt(primary, without('master_replid2'));
    const holder = await appAt(primary, without('master_replid2'));
    await starve(replica);
    await holder.locks.acquire('key');
    holder.proxy.refuse();
    await replica.call('REPLICAOF', 'NO', 'ONE');
    rival.proxy.targetPort = replica.port;
    rival.proxy.cut();
    expect(await unavailability(rival.locks.acquire('key', { wait: 2000 }))).toMatch(GRACE);
    expect(stage.logsLike(/INFO whether it was promoted/)).toHaveLength(2);
  });

  it('lets no new app in after a flush, and then a failover that loses all that came after it', async () => {
    const primary = await serverWith();
    const replica = await oldReplicaOf(primary);
    const holder = await appAt(primary);
    holder.proxy.refuse();
    await primary.call('FLUSHALL');
    await waitFor(async () => (await replica.call('DBSIZE')) === 0, 'the replica to be flushed');
    await starve(replica);
    holder.proxy.heal();
    await holder.locks.acquire('key');
    await replica.call('REPLICAOF', 'NO', 'ONE');
    const { locks } = await appAt(replica);
    expect(await unavailability(locks.acquire('key', { wait: 2000 }))).toMatch(GRACE);
  });

  it('is found from heartbeats that have gone back, where the server keeps its id', async () => {
    const server = await serverWith();
    const madeUp: Rewrite = ([name]) =>
      /^info$/i.test(name!)
        ? ['ECHO', 'run_id:abc\r\nuptime_in_seconds:999\r\nmaxmemory_policy:noeviction\r\n']
        : undefined;
    const rival = await appAt(server, madeUp);
    const snapshot = await server.snapshot();
    const holder = await appAt(server, madeUp);
    await holder.locks.acquire('key');
    holder.proxy.refuse();
    await server.restartFrom(snapshot);
    expect(await unavailability(rival.locks.acquire('key', { wait: 2000 }))).toMatch(GRACE);
  });

  it('lets no second holder in under a hidden allkeys policy, though a heartbeat follows the eviction', async () => {
    const server = await serverWith('--maxmemory-policy', 'allkeys-lru');
    const rival = await appAt(server, without('maxmemory_policy'));
    const holder = await appAt(server, without('maxmemory_policy'));
    await holder.locks.acquire('key');
    holder.proxy.refuse();
    await evictAll(server);
    await waitFor(() => server.call('HGET', `${stage.prefix}\0ledger`, '\0since'), 'a heartbeat');
    expect(await unavailability(rival.locks.tryAcquire('key'))).toMatch(GRACE);
  });

  it('keeps a minHold and a ticket from before the policy was changed, though their app has gone', async () => {
    const server = await serverWith();
    const { locks } = await appAt(server);
    await locks.withLock('reserved', () => {}, { minHold: 600_000 });
    const ticket = await (await locks.acquire('seat')).detach(600_000);
    await locks.close();
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    const { locks: rival } = await appAt(server);
    await evictAll(server);
    expect([await isFree(rival, 'reserved'), await isFree(rival, 'seat')]).toEqual([false, false]);
    expect(await rival.resume(ticket)).not.toBeNull();
  });

  it('lets no new app in where keys were evicted before their holder knew of the policy', async () => {
    const server = await serverWith();
    const holder = await appAt(server);
    await holder.locks.acquire('key');
    holder.proxy.refuse();
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    await evictAll(server);
    expect(await unavailability((await appAt(server)).locks.tryAcquire('key'))).toMatch(GRACE);
  });
});

describe('a Cluster with no hash tag in the prefix', () => {
  const stage = new RedisStage(cluster);

  it('is warned of where INFO hides its policy', async () => {
    const proxies = await startProxies(stage.topology.servers);
    stage.afterTest(() => proxies.stop());
    for (const proxy of proxies.proxies) proxy.rewrite(without('maxmemory_policy'));
    await stage.app({ redis: sourceOf(stage.topology.target(proxies)) });
    expect(stage.logs).toEqual([expect.stringMatching(/what it evicts.*hash tag/)]);
  });

  it('names the hash tag in the boot log and in the error, once it evicts under allkeys', async () => {
    await stage.onPrimaries('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    const locks = await stage.app();
    await locks.acquire('key');
    await evictAll(await stage.primaryOf('key'));
    expect(await unavailability(locks.tryAcquire(`{${stage.prefix}key}2`))).toContain('hash tag');
    expect(stage.logsLike(/hash tag/)).not.toEqual([]);
  });
});
