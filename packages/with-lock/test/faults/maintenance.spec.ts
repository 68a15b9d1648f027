import {
  freePort,
  openDirectory,
  startProxy,
  startRedis,
  startReplica,
  waitFor,
} from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { isFree, sleep } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { AppOptions } from '../support/stage.js';
import { cluster, sentinel, single } from '../support/topologies.js';
import { underLoad } from './suite/steady-load.js';

/** A call that had to sit out a whole grace would take nearly 10 s. */
const WELL_WITHIN_THE_GRACE = 8000;

async function expectNoFailedCall(
  stage: RedisStage,
  maintain: () => Promise<unknown>,
  options?: AppOptions,
) {
  const [ours, theirs] = await stage.pair(options);
  const held = await ours.acquire('key');
  const { failures, slowest } = await underLoad([ours, theirs], maintain);
  expect(failures).toEqual([]);
  expect(slowest).toBeLessThan(WELL_WITHIN_THE_GRACE);
  expect(await isFree(theirs, 'key')).toBe(false);
  await held.release();
}

describe.each([
  ['no data', () => single()],
  ['its data', async () => single({ dataDir: (await openDirectory()).path })],
])('a restart of a second, with %s', (_, start) => {
  const stage = new RedisStage(start);

  it('fails no call, and costs no holder its lock', () =>
    expectNoFailedCall(stage, async () => {
      await stage.topology.server.kill();
      await sleep(1000);
      await stage.topology.server.restart();
    }));
});

describe('a failover behind one address', () => {
  const stage = new RedisStage(single);

  it('fails no call, and costs no holder its lock', async () => {
    const { server } = stage.topology;
    const [replica, address] = await Promise.all([startReplica(server), startProxy(server.port)]);
    stage.afterTest(() => Promise.all([replica.stop(), address.stop()]));
    const failOver = async () => {
      await server.call('FAILOVER');
      await waitFor(
        async () => String(await replica.call('ROLE')).startsWith('master'),
        'a promotion',
      );
      address.targetPort = replica.port;
    };
    await expectNoFailedCall(stage, failOver, { redis: address.url });
  });

  it('is followed by an app that makes no call, though the old primary no longer has its member list', async () => {
    const [former, successor] = await Promise.all([startRedis(), startRedis()]);
    const address = await startProxy(former.port);
    stage.afterTest(() => Promise.all([former.stop(), successor.stop(), address.stop()]));
    await stage.app({ redis: address.url });
    const list = `${stage.prefix}\0roll`;
    address.targetPort = successor.port;
    // A heartbeat that finds another list writes nothing, so the replica does not refuse it.
    const nowhere = await freePort();
    await Promise.all([former.call('DEL', list), former.call('REPLICAOF', '127.0.0.1', nowhere)]);
    const isOnList = async () => (await successor.call('HLEN', list)) === 2;
    expect(await waitFor(isOnList, 'the app to move', 8000)).toBe(true);
  });
});

describe('SENTINEL FAILOVER', () => {
  const stage = new RedisStage(() => sentinel({ replicas: 1 }));

  it('fails no call, and costs no holder its lock', () =>
    expectNoFailedCall(stage, () => stage.topology.set.failover('manual')));
});

describe('CLUSTER FAILOVER', () => {
  const stage = new RedisStage(() => cluster({ replicas: 1 }));

  it('fails no call, and costs no holder its lock', () =>
    expectNoFailedCall(stage, () => stage.topology.set.failover(`${stage.prefix}key`, 'manual')));
});
