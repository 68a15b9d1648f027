import { startProxies, waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { RedisStage } from '../support/redis-stage.js';
import { cluster, sentinel } from '../support/topologies.js';
import { failovers } from './suite/failovers.js';

describe('a Sentinel failover', () => {
  const stage = new RedisStage(() => sentinel({ replicas: 1 }));
  failovers(stage, (mode) => stage.topology.set.failover(mode));

  it('leaves the old primary for a failover that happened while it could hear no Sentinel', async () => {
    const { set } = stage.topology;
    const silent = await startProxies(set.sentinels);
    stage.afterTest(() => silent.stop());
    const redis = { ...set.options, sentinels: silent.nodes, natMap: silent.natMap };
    const locks = await stage.app({ redis, restartGrace: 0 });
    // A first answer from each, to which a later one can be compared.
    await waitFor(async () => {
      const clients = await Promise.all(set.sentinels.map((one) => one.call('CLIENT', 'LIST')));
      return clients.every((list) => String(list).includes('cmd=sentinel|master '));
    }, 'the app to ask every Sentinel');
    // The Sentinels can neither demote the old primary nor close its clients' connections.
    const former = await set.primary();
    await former.call('ACL', 'SETUSER', 'default', '-slaveof', '-replicaof', '-client|kill');
    stage.afterTest(async () => {
      await former.call('ACL', 'SETUSER', 'default', '+@all');
      await set.whole();
    });
    for (const proxy of silent.proxies) proxy.blackHole();
    await waitFor(async () => {
      if ((await set.primary()) !== former) return true;
      await set.sentinels[0]!.call('SENTINEL', 'FAILOVER', redis.name);
      return false;
    }, 'a new primary');
    for (const proxy of silent.proxies) proxy.heal();
    await waitFor(() => stage.logs.length > 0, 'the app to move');
    expect(stage.logs[0]).toContain('named a new primary');
    await waitFor(
      () => locks.withLock('key', () => stage.command('EXISTS', 'key')).catch(() => 0),
      'a lock on the new primary',
    );
  });

  it('finds the new primary that is announced while it is asking a slow Sentinel', async () => {
    const { set } = stage.topology;
    const slow = await startProxies(set.sentinels);
    stage.afterTest(() => slow.stop());
    const redis = { ...set.options, sentinels: slow.nodes, natMap: slow.natMap };
    const locks = await stage.app({ redis, restartGrace: 0 });
    for (const proxy of slow.proxies) proxy.delay(300, 'replies');
    await set.failover('crash');
    expect(await locks.withLock('key', () => 'served', { wait: 20_000 })).toBe('served');
  });
});

describe('a Cluster failover', () => {
  const stage = new RedisStage(() => cluster({ replicas: 1 }));
  failovers(stage, (mode) => stage.topology.set.failover(`${stage.prefix}key`, mode));

  it('is followed by an app whose heartbeat was under way on the old primary', async () => {
    const { locks, proxy } = await stage.proxiedApp({ redisTimeout: 60_000 });
    await locks.withLock('key', () => {}, { wait: Infinity });
    await new Promise((silenced) =>
      proxy.rewrite(([name]) => {
        if (name === 'info') silenced(proxy.blackHole());
        return undefined;
      }),
    );
    await stage.topology.set.failover(`${stage.prefix}key`, 'manual');
    expect(await locks.withLock('key', () => 'served', { wait: 30_000 })).toBe('served');
  });
});
