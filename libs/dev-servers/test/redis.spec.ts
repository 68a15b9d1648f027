import { afterEach, describe, expect, it } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import {
  startCluster,
  startProxies,
  startRedis,
  startReplica,
  startSentinel,
  waitFor,
} from '../src/index.js';

const cleanUps = [] as (() => unknown)[];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function started<T extends { stop(): Promise<void> }>(starting: Promise<T>) {
  const server = await starting;
  cleanUps.push(() => server.stop());
  return server;
}

function connected<T extends Redis | Cluster>(client: T) {
  client.on('error', () => undefined);
  cleanUps.push(() => client.disconnect());
  return client;
}

describe('a Redis server', () => {
  it('comes back empty after a restart, even once it has served a replica', async () => {
    const primary = await started(startRedis({ password: 'secret' }));
    await primary.call('SET', 'key', 'value');
    const replica = await started(startReplica(primary));
    expect(await replica.call('GET', 'key')).toBe('value');
    await primary.call('SAVE');

    await primary.restart();

    expect(await primary.call('DBSIZE')).toBe(0);
  });

  it('comes back from a snapshot without the writes since, and as it was configured', async () => {
    const redis = await started(startRedis());
    await redis.configure('maxmemory-policy', 'allkeys-lru');
    await redis.call('SET', 'key', 'old');
    const snapshot = await redis.snapshot();
    await redis.call('SET', 'key', 'new');

    await redis.restartFrom(snapshot);

    expect(await redis.call('GET', 'key')).toBe('old');
    expect(await redis.call('CONFIG', 'GET', 'maxmemory-policy')).toContain('allkeys-lru');
  });

  it('is reached by its URL, with TLS and a password that needs escaping', async () => {
    const redis = await started(startRedis({ tls: true, password: 'p@ss/word' }));
    const client = connected(new Redis(redis.url, { tls: { ca: redis.ca } }));
    expect(await client.ping()).toBe('PONG');
  });

  it('says why it could not start', async () => {
    const { port } = await started(startRedis());
    await expect(startRedis({ port })).rejects.toThrow(/Address already in use/);
  });
});

describe('a Sentinel set', () => {
  it('fails over by request and by crash, and keeps its data', async () => {
    const set = await started(startSentinel({ password: 'secret' }));
    const { natMap } = await started(startProxies(set.servers));
    const client = connected(new Redis({ ...set.options, natMap }));
    await client.set('key', 'value');

    for (const mode of ['manual', 'crash'] as const) {
      const former = await set.primary();
      await set.failover(mode);
      expect((await set.primary()).port).not.toBe(former.port);
      expect(await client.get('key')).toBe('value');
    }
  });

  it('replaces an isolated primary, which serves on and loses those writes', async () => {
    const set = await started(startSentinel());
    const former = await set.primary();

    const isolation = await set.isolatePrimary();
    await waitFor(async () => (await set.primary()) !== former, 'a promotion');

    expect(await connected(new Redis(isolation.port, '127.0.0.1')).set('key', 'value')).toBe('OK');
    await isolation.heal();
    expect(await former.call('GET', 'key')).toBeNull();
  });
});

describe('a cluster', () => {
  it('moves a slot, fails over by request and by crash, and keeps its data', async () => {
    const cluster = await started(startCluster({ password: 'secret' }));
    const { nodes, natMap } = await started(startProxies(cluster.servers));
    const client = connected(new Cluster(nodes, { natMap, redisOptions: { password: 'secret' } }));
    await client.mset('key', 'first', '{key}:companion', 'second');
    const halfMoved = async () => {
      const source = await cluster.primaryOf('key');
      await expect(source.call('GET', 'key')).rejects.toThrow(/^ASK/);
      expect(await source.call('GET', '{key}:companion')).toBe('second');
    };

    for (const change of [
      () => cluster.migrateSlot('key', halfMoved),
      () => cluster.failover('key', 'manual'),
      () => cluster.failover('key', 'crash'),
    ]) {
      const former = await cluster.primaryOf('key');
      await change();
      const primary = await cluster.primaryOf('key');
      expect(primary.port).not.toBe(former.port);
      expect(await primary.call('MGET', 'key', '{key}:companion')).toEqual(['first', 'second']);
    }
    expect(await cluster.primaries()).toHaveLength(3);
  });

  it('replaces an isolated primary, which serves on and loses those writes', async () => {
    const cluster = await started(startCluster({ partitionable: true }));
    const former = await cluster.primaryOf('key');
    const others = cluster.servers.filter((server) => server !== former);

    const isolation = await cluster.isolatePrimary('key');
    await waitFor(() => Promise.any(others.map((one) => one.call('SET', 'key', 'new'))), 'an heir');

    expect(await former.call('SET', 'key', 'old')).toBe('OK');
    await isolation.heal();
    expect(await (await cluster.primaryOf('key')).call('GET', 'key')).toBe('new');
  });
});
