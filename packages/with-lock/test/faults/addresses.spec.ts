import dns from 'node:dns';
import { inspect } from 'node:util';
import { describe, expect, it, jest } from '@jest/globals';
import { Redis } from 'ioredis';
import type { RedisSource } from 'nestjs-with-lock';
import { createClient, createClientPool, createCluster } from 'redis';
import { failureOf, isFree, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { cluster, sentinel, single } from '../support/topologies.js';

const password = 'p@ss/word:#secret';
const encoded = encodeURIComponent(password);
const host = '127.0.0.1';

describe('the option redis', () => {
  const stage = new RedisStage(() => single({ password }));
  const urlOf = (port: number, scheme = 'redis') => `${scheme}://:${encoded}@${host}:${port}/2`;
  const streaming = {
    type: 'streaming-credentials-provider' as const,
    subscribe: async () =>
      [{ password }, { dispose() {} }] as [{ password: string }, { dispose(): void }],
    onReAuthenticationError() {},
  };

  it.each<[string, (port: number) => RedisSource]>([
    ['a valkey:// URL', (port) => urlOf(port, 'valkey')],
    ['a scheme in capitals', (port) => urlOf(port, 'REDIS')],
    ['a URL with spaces around it', (port) => ` ${urlOf(port)}\n`],
    ['a URL object', (port) => new URL(urlOf(port))],
    ['a URL with a query', (port) => `redis://${host}:${port}?db=2&family=4&password=${encoded}`],
    ['{ url }', (port) => ({ url: urlOf(port) })],
    [
      '{ url } with the rest beside it',
      (port) => ({ url: `redis://${host}:${port}`, password, db: 2 }),
    ],
    [
      'strings from the environment',
      (port) => ({ host: ` ${host}`, port: `${port}`, db: '2', password }),
    ],
    [
      "a copy of a client's options",
      (port) => ({ ...new Redis(urlOf(port), { lazyConnect: true }).options }),
    ],
    ["node-redis's options", (port) => ({ socket: { host, port }, password, database: 2 })],
    ['a node-redis client of a URL', (port) => createClient({ url: urlOf(port) })],
    [
      'a node-redis client of options',
      (port) => createClient({ socket: { host, port }, password, database: 2 }),
    ],
    [
      'a node-redis client with streaming credentials',
      (port) =>
        createClient({ socket: { host, port }, credentialsProvider: streaming, database: 2 }),
    ],
  ])('may be %s', async (_, sourceAt) => {
    await (await stage.app({ redis: sourceAt(stage.topology.server.port) })).acquire('key');
    expect(await isFree(await stage.appWith({ db: 2 }), 'key')).toBe(false);
  });

  it.each<[unknown, RegExp]>([
    [{}, /redis\.host is undefined, and no address is guessed/],
    [{ host: undefined, port: 6379, password }, /redis\.host is undefined/],
    [{ host: '' }, /redis\.host is an empty string/],
    [{ url: undefined }, /no address is guessed/],
    [{ socket: { host: undefined } }, /no address is guessed/],
    [createClient({ url: undefined }), /no address is guessed|shows no settings/],
    [createClientPool({ url: `redis://${host}:1` }), /shows no settings\. Pass its options/],
    ['redis://undefined:1', /"undefined", and no address is guessed/],
    ['redis:///1', /names no host/],
    ['', /must have the form redis/],
    [`"redis://:secret@${host}:1"`, /must have the form redis/],
    [
      { connection: { host, port: 1 } },
      /"connection", which no Redis client knows.*pass its value/,
    ],
    [{ host, port: 1, pass: 'secret' }, /"pass".*Write password/],
    [{ host, Port: 1 }, /"Port".*Write port/],
    [{ nodes: [{ host, port: 1 }] }, /"nodes".*Cluster/],
    [`redis://${host}:1?ssl=true`, /"ssl".*Write tls/],
    [{ host: `redis://:secret@${host}:1` }, /redis\.host must be a bare host.*a URL as url/],
    [{ host: `${host}:1` }, /redis\.host must be a bare host.*a port as port/],
    [`redis://app:a@Secret#x@${host}:1`, /percent-encode/],
    [`redis://app:a@Secret?x@${host}:1`, /percent-encode/],
    [`redis://app:12/Secret@${host}:1`, /percent-encode/],
    [`redis://app:Secret/x@${host}:1`, /percent-encode/],
    [`redis://app:Secret%@${host}:1`, /percent-encode/],
    [`redis://:secret@${host}:1/db1`, /a number as its database/],
    [`redis://${host}:1?db=one`, /redis\.db must be a whole number/],
    [{ host, port: 1, db: NaN }, /redis\.db must be a whole number from 0, but is NaN/],
    [{ socket: { host, port: 1 }, database: 'one' }, /redis\.database must be/],
    [new Redis({ host, port: 1, db: NaN, lazyConnect: true }), /redis\.db must be/],
    [{ host, port: `tcp://${host}:1` }, /redis\.port must be a number.*REDIS_SERVICE_PORT/],
    [{ host, port: NaN }, /redis\.port must be a number from 1 to 65535, but is NaN/],
    [{ socket: { host, port: 70_000 } }, /redis\.socket\.port must be/],
    [{ host, port: 1, tls: 'yes' }, /redis\.tls must be true, false or TLS options/],
    [{ name: 'primary', sentinels: [] }, /redis\.sentinels must be a list/],
    [{ name: 'primary', sentinels: [{ port: 1 }] }, /redis\.sentinels\[0\]\.host is undefined/],
    [{ sentinels: [{ host, port: 1 }] }, /redis\.name must name the primary/],
    [{ rootNodes: [{ url: undefined }] }, /redis\.rootNodes\[0\]\.host is undefined/],
  ])('stops the boot, with the field and the fix, in case %#', async (redis, message) => {
    const error = await failureOf(stage.app({ redis: redis as RedisSource }), TypeError);
    expect(error.message).toMatch(message);
    expect(inspect(error)).not.toMatch(/secret/i);
  });

  it("takes tls: 'false' from the environment as no TLS", async () => {
    expect(await isFree(await stage.appWith({ tls: 'false' as never }), 'key')).toBe(true);
  });
});

describe('with TLS, the option redis', () => {
  const stage = new RedisStage(() => single({ tls: true, password }));

  it.each<[string, (url: string, port: number, ca: string) => RedisSource]>([
    [
      'valkeys:// with TLS options',
      (url, _, ca) => ({ url: url.replace('rediss', 'VALKEYS'), tls: { ca } }),
    ],
    ["node-redis's socket", (_, port, ca) => ({ socket: { host, port, tls: true, ca }, password })],
    ['a node-redis client', (url, _, ca) => createClient({ url, socket: { tls: true, ca } })],
  ])('may be %s', async (_, sourceOf) => {
    const { url, port, ca } = stage.topology.server;
    expect(await isFree(await stage.app({ redis: sourceOf(url, port, ca!) }), 'key')).toBe(true);
  });

  it('speaks TLS for a scheme in capitals', async () => {
    const redis = stage.topology.server.url.replace('rediss', 'REDISS');
    const locks = await stage.app({ redis, redisTimeout: 1000 });
    expect(await unavailability(locks.tryAcquire('key'))).toContain('certificate');
  });
});

describe("node-redis's groups of servers", () => {
  describe('a Cluster', () => {
    const stage = new RedisStage(() => cluster({ replicas: 0, password }));

    it.each<[string, (url: string, port: number) => RedisSource]>([
      [
        'options',
        (_, port) => ({ rootNodes: [{ socket: { host, port } }], defaults: { password } }),
      ],
      ['a client', (url) => createCluster({ rootNodes: [{ url }] })],
    ])('is reached on every node through %s', async (_, sourceOf) => {
      const { url, port } = stage.topology.servers[0]!;
      const keys = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
      await (await stage.app({ redis: sourceOf(url, port) })).acquire(keys);
      for (const key of keys) expect(await stage.command('EXISTS', key)).toBe(1);
    });

    it('takes its password from credentials', async () => {
      const redis = { rootNodes: [{ url: `redis://${host}:${stage.topology.servers[0]!.port}` }] };
      const locks = await stage.app({ redis, credentials: () => ({ password }) });
      expect(await isFree(locks, ['a', 'b', 'c', 'd'])).toBe(true);
    });
  });

  describe('a Sentinel set', () => {
    const stage = new RedisStage(() => sentinel({ replicas: 0, password }));

    it('is reached through its options', async () => {
      const { name, sentinels, sentinelPassword } = stage.topology.set.options as Redis['options'];
      const redis = {
        name,
        sentinelRootNodes: sentinels!,
        nodeClientOptions: { password },
        sentinelClientOptions: { password: sentinelPassword },
      };
      await (await stage.app({ redis })).acquire('key');
      expect(await stage.command('EXISTS', 'key')).toBe(1);
    });
  });
});

describe('a host that has only an IPv6 address', () => {
  const stage = new RedisStage(single);

  // Only ioredis 5.4, which the matrix runs, would ask for IPv4 alone.
  it('is reached', async () => {
    const loopback = { address: '::ffff:127.0.0.1', family: 6 };
    const lookup = (
      _: string,
      { family, all }: dns.LookupOptions,
      done: (...args: unknown[]) => void,
    ) => {
      if (family === 4) done(new Error('ENOTFOUND'));
      else if (all) done(null, [loopback]);
      else done(null, loopback.address, loopback.family);
    };
    jest.spyOn(dns, 'lookup').mockImplementation(lookup as never);
    stage.afterTest(() => jest.restoreAllMocks());
    const locks = await stage.app({ redis: `redis://localhost:${stage.topology.server.port}` });
    expect(await isFree(locks, 'key')).toBe(true);
  });
});
