import { expect, it } from '@jest/globals';
import { ServiceUnavailableException } from '@nestjs/common';
import { type HealthCheckResult, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import type { TestingModule } from '@nestjs/testing';
import { startCluster, startRedis, waitFor } from '@app/dev-servers';
import { Cluster } from 'ioredis';
import { LockHealthIndicator } from 'nestjs-with-lock/health';
import { bootInMemory, bootOnRedis, forTest, bootStraggler } from './support/apps.js';

const HEALTH = {
  imports: [TerminusModule.forRoot({ logger: false })],
  providers: [LockHealthIndicator],
};
const UP = { status: 'up' };
const DOWN = { status: 'down', code: 'LOCK_UNAVAILABLE', message: expect.any(String) };

/** What Terminus answers for the lock. It throws a 503 exactly when that is down. */
async function check(app: TestingModule) {
  const indicator = app.get(LockHealthIndicator);
  try {
    return (await app.get(HealthCheckService).check([() => indicator.isHealthy()])).info?.lock;
  } catch (error) {
    if (!(error instanceof ServiceUnavailableException)) throw error;
    return (error.getResponse() as HealthCheckResult).error?.lock;
  }
}

it('checks at once are all up, and leave no lock behind', async () => {
  const redis = await forTest(startRedis());
  const { app } = await bootOnRedis({ redis: redis.url }, HEALTH);
  expect(await Promise.all([check(app), check(app), check(app)])).toEqual([UP, UP, UP]);
  expect(await redis.call('KEYS', 'lock:health*')).toEqual([]);
});

it('follows a MemoryLockStore, under the name that it is given', async () => {
  const { app, store } = await bootInMemory({}, HEALTH);
  expect(await app.get(LockHealthIndicator).isHealthy('mutex')).toEqual({ mutex: UP });
  store.setAvailable(false);
  expect(await check(app)).toEqual(DOWN);
});

it('is down while Redis answers a ping but can grant nothing', async () => {
  const redis = await forTest(startRedis());
  const { app } = await bootOnRedis({ redis: redis.url }, HEALTH);
  await redis.call('CONFIG', 'SET', 'maxmemory', 1);
  expect([await redis.call('PING'), await check(app)]).toEqual(['PONG', DOWN]);
  await redis.call('CONFIG', 'SET', 'maxmemory', 0);
  expect(await check(app)).toEqual(UP);
});

it('is down without Redis, names no host, and stays down while the grace lasts', async () => {
  const redis = await forTest(startRedis());
  const cutOff = await bootStraggler(redis);
  const options = { redis: redis.url, redisTimeout: 500, restartGrace: 60_000 };
  const { app, logs } = await bootOnRedis(options, HEALTH);
  await waitFor(async () => (await check(app))?.status === 'up', 'the first connection');
  cutOff();
  await redis.kill();
  const result = await check(app);
  expect(result).toEqual(DOWN);
  expect(JSON.stringify(result)).not.toContain('127.0.0.1');

  await redis.restart();
  await waitFor(() => logs.at(-1)?.includes('reachable again'), 'the reconnection');
  expect(await check(app)).toEqual(DOWN);
});

it.each([
  ['refuses PUBLISH', ['ACL', 'SETUSER', 'default', '-publish']],
  ['does not say in INFO', ['ACL', 'SETUSER', 'default', '-info']],
  ['refuses SUBSCRIBE', ['ACL', 'SETUSER', 'default', 'resetchannels']],
])('is up, and says "%s", where Redis weakens a promise', async (words, [command, ...args]) => {
  const redis = await forTest(startRedis());
  await redis.call(command!, ...args);
  const { app } = await bootOnRedis({ redis: redis.url }, HEALTH);
  expect(await check(app)).toEqual({ ...UP, weakened: [expect.stringContaining(words)] });
});

it('on Cluster is down when any one primary can grant nothing, or is away', async () => {
  const cluster = await forTest(startCluster({ replicas: 0 }));
  const redis = new Cluster(cluster.nodes, { lazyConnect: true });
  const { app } = await bootOnRedis({ redis }, HEALTH);
  for (const server of cluster.servers) {
    expect(await check(app)).toEqual(UP);
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    expect(await check(app)).toEqual(DOWN);
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
  }
  await cluster.servers[1]!.kill();
  expect(await check(app)).toEqual(DOWN);
});
