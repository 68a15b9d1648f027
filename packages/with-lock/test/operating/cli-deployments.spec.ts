import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import {
  freePort,
  openDirectory,
  startCluster,
  startRedis,
  startSentinel,
  waitFor,
} from '@app/dev-servers';
import { Cluster } from 'ioredis';
import { type Invocation, readInvocation } from '../../src/cli/common/invocation.js';
import { openSession } from '../../src/cli/session.js';
import { afterTest, bootOnRedis, forTest, nothing } from './support/apps.js';
import { cli, expectRefusal, listedKeys } from './support/cli.js';

const password = 'secret';

it("any node's URL reaches all of a Cluster", async () => {
  const cluster = await forTest(startCluster({ replicas: 0, password }));
  const redis = new Cluster(cluster.nodes, { lazyConnect: true, redisOptions: { password } });
  const { locks } = await bootOnRedis({ redis, ttl: 120_000 });
  const keys = ['a', 'b', 'c', 'd', 'e', 'f{x}'];
  const held = await Promise.all(keys.map((key) => locks.acquire(key)));
  const owners = await Promise.all(keys.map((key) => cluster.primaryOf(`lock:${key}`)));
  expect(new Set(owners).size).toBe(3);
  const stranger = owners.find((owner) => owner !== owners[0])!;
  const env = { REDIS_URL: stranger.url };

  expect(await listedKeys([], env)).toEqual(keys);
  const told = once(held[0]!.signal, 'abort');
  expect((await cli(['release', 'a'], env)).code).toBe(0);
  await told;
  await locks.withLock('a', nothing, { wait: 0 });

  await owners[0]!.kill();
  await expectRefusal(cli(['list'], env), 3, 'list failed: ');
});

it("a Sentinel's URL reaches its primary", async () => {
  const set = await forTest(startSentinel({ replicas: 0, password }));
  const [primary, sentinel] = [set.servers[0]!, set.sentinels[0]!];
  await primary.call('SET', 'lock:key', '');
  const at = (port: number) => ['--url', `redis://:${password}@127.0.0.1:${port}`];
  const url = at(sentinel.port);
  expect(await listedKeys([...at(await freePort()), ...url])).toEqual(['key']);

  await sentinel.call('SENTINEL', 'MONITOR', 'other', '127.0.0.1', await freePort(), 1);
  await expectRefusal(
    cli(['list', ...url]),
    2,
    '--master. This Sentinel watches "other", "primary"',
  );

  await sentinel.call('ACL', 'SETUSER', 'default', '>sentinel-secret');
  const env = { REDIS_SENTINEL_PASSWORD: 'sentinel-secret' };
  expect(await listedKeys([...url, '--master', 'primary'], env)).toEqual(['key']);
});

it('TLS works with the authority that is given, and with no other', async () => {
  const redis = await forTest(startRedis({ tls: true, password }));
  const directory = await openDirectory();
  afterTest(() => directory.release());
  const authority = join(directory.path, 'ca.pem');
  await writeFile(authority, redis.ca!);
  await redis.call('SET', 'lock:key', '');
  expect(await listedKeys(['--url', redis.url, '--tls-ca', authority])).toEqual(['key']);
  await expectRefusal(cli(['list', '--url', redis.url]), 3, 'certificate');
});

it('a restart of Redis under its session begins no grace', async () => {
  const redis = await forTest(startRedis());
  const session = await openSession(
    readInvocation(['list'], { REDIS_URL: redis.url }) as Invocation,
  );
  afterTest(() => session.close());
  await redis.restart();
  await waitFor(async () => (await session.admin.inspect('key')) === null, 'the reconnection');
  expect(await redis.call('DBSIZE')).toBe(0);
});
