import { openDirectory, startProxy, startRedis, startReplica, waitFor } from '@app/dev-servers';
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

  async function behindOneAddress() {
    const primary = await startRedis();
    const [replica, address] = await Promise.all([startReplica(primary), startProxy(primary.port)]);
    stage.afterTest(() => Promise.all([primary.stop(), replica.stop(), address.stop()]));
    const failOver = async () => {
      // With the replica up to date, writes are not paused, and no beat is held up and then refused.
      await Promise.all([primary.call('SET', 'mark', 1), primary.call('WAIT', 1, 0)]);
      await primary.call('FAILOVER');
      await waitFor(
        async () => String(await replica.call('ROLE')).startsWith('master'),
        'a promotion',
      );
      address.targetPort = replica.port;
    };
    return { failOver, redis: address.url };
  }

  it('fails no call, and costs no holder its lock', async () => {
    const { failOver, redis } = await behindOneAddress();
    await expectNoFailedCall(stage, failOver, { redis });
  });

  it("is followed by apps that make no call, though the old primary has the new one's roll by then", async () => {
    const { failOver, redis } = await behindOneAddress();
    const options = { redis, restartGrace: 60_000 };
    const busy = await stage.app(options);
    // Their beats are then spread over the second.
    for (let count = 0; count < 8; count++) await Promise.all([stage.app(options), sleep(120)]);
    await failOver();
    expect(await busy.withLock('key', () => 'granted')).toBe('granted');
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
