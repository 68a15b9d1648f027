import { startProxies } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { RedisStage } from '../support/redis-stage.js';
import { cluster, sentinel } from '../support/topologies.js';
import { failovers } from './suite/failovers.js';

describe('a Sentinel failover', () => {
  const stage = new RedisStage(() => sentinel({ replicas: 1 }));
  failovers(stage, (mode) => stage.topology.set.failover(mode));

  it('finds the new primary that is announced while it is asking a slow Sentinel', async () => {
    const { set } = stage.topology;
    const slow = await startProxies(set.sentinels);
    stage.afterTest(() => slow.stop());
    const redis = { ...set.options, sentinels: slow.nodes, natMap: slow.natMap };
    const locks = await stage.app({ redis, restartGrace: 0 });
    for (const proxy of slow.proxies) proxy.delay(300, 'replies');
    await set.failover('crash');
    expect(await locks.withLock('key', () => 'served', { wait: 20_000 })).toBe('served');
  }, 90_000);
});

describe('a Cluster failover', () => {
  const stage = new RedisStage(() => cluster({ replicas: 1 }));
  failovers(stage, (mode) => stage.topology.set.failover(`${stage.prefix}key`, mode));
});
