import type { RedisServer } from '@app/dev-servers';
import { startProxies, waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { failureOf, isFree, sleep, stopwatch, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { App } from '../support/stage.js';
import { sourceOf } from '../support/target.js';
import type { Topology } from '../support/topologies.js';
import { cluster, sentinel } from '../support/topologies.js';

const ELECTION_TIMEOUT = 60_000;
/** Longer than a proof that a server is the primary lasts. */
const PROOF_IS_STALE = 700;
/** How long a replaced primary may go on granting. */
const OVERLAP = 1500;
const options = { ttl: 2000 };

/** Has one app that is cut off with the primary, and one that is not, add to a counter. */
async function expectNoLostUpdate(stage: RedisStage, cutOff: App, isolate: () => Promise<unknown>) {
  const other = await stage.app(options);
  const former = await stage.primaryOf('key');
  const tally = { counter: 0, updates: 0, running: true };
  const update = async () => {
    const read = tally.counter;
    await sleep(10);
    tally.counter = read + 1;
    tally.updates++;
  };
  const callers = [cutOff, other].map(async (locks) => {
    while (tally.running)
      await locks.withLock('key', update, { wait: 1000 }).catch(() => undefined);
  });
  try {
    await isolate();
    await waitFor(
      async () => (await stage.primaryOf('key')) !== former,
      'a new primary',
      ELECTION_TIMEOUT,
    );
    const isOnSuccessor = () => other.withLock('key', () => stage.command('EXISTS', 'key'));
    await waitFor(() => isOnSuccessor().catch(() => 0), 'the other app to go on', ELECTION_TIMEOUT);
    const before = tally.updates;
    await waitFor(() => tally.updates > before + 50, 'more updates');
  } finally {
    tally.running = false;
    await Promise.all(callers);
  }
  expect(tally.counter).toBe(tally.updates);
  expect(await unavailability(cutOff.tryAcquire(`{${stage.prefix}key}free`))).toMatch(
    /still the primary|did not answer/,
  );
}

async function freeze(stage: RedisStage, servers: RedisServer[]) {
  for (const server of servers) server.freeze();
  stage.afterTest(() => servers.forEach((server) => server.thaw()));
  await sleep(PROOF_IS_STALE);
}

async function replicasOf(stage: RedisStage) {
  const primaries = await stage.topology.primaries();
  return stage.topology.servers.filter((server) => !primaries.includes(server));
}

describe('behind Sentinel', () => {
  const stage = new RedisStage(() => sentinel({ replicas: 1 }));

  it('stops no lock for a dead replica alone, even if only one Sentinel is listed', async () => {
    const { options: redis } = stage.topology.set;
    const apps = [
      await stage.app(),
      await stage.app({ redis: { ...redis, sentinels: redis.sentinels.slice(0, 1) } }),
    ];
    await freeze(stage, await replicasOf(stage));
    for (const locks of apps) expect(await locks.withLock('key', () => 'granted')).toBe('granted');
  });

  it('stops no lock for dead Sentinels alone', async () => {
    await stage.topology.set.whole();
    const locks = await stage.app({ ttl: 3000 });
    const held = await locks.acquire('held');
    await freeze(stage, stage.topology.set.sentinels);
    expect(await locks.withLock('key', () => sleep(3000, 'granted'))).toBe('granted');
    await held.release();
  });

  it('says at boot that a user without WAIT needs the Sentinels', async () => {
    await stage.onPrimaries(
      ...('ACL SETUSER no-wait on >pw ~* &* +@all -wait'.split(' ') as [string]),
    );
    const locks = await stage.appWith({ username: 'no-wait', password: 'pw' });
    expect(await isFree(locks, 'key')).toBe(true);
    expect(stage.logs).toEqual([expect.stringMatching(/refuses WAIT.*Sentinels/)]);
  });

  it('counts no grant of a primary that is cut off with one app', async () => {
    const { set } = stage.topology;
    const former = await set.whole();
    const proxies = await startProxies([...set.servers, ...set.sentinels]);
    stage.afterTest(() => proxies.stop());
    const sentinels = set.sentinels.map((one) => ({
      host: '127.0.0.1',
      port: proxies.proxyOf(one).port,
    }));
    const cutOff = await stage.app({
      ...options,
      redis: { ...set.options, sentinels, natMap: proxies.natMap },
    });
    await expectNoLostUpdate(stage, cutOff, async () => {
      for (const proxy of proxies.proxies) if (proxy !== proxies.proxyOf(former)) proxy.blackHole();
      await set.isolatePrimary().then((isolation) => stage.afterTest(() => isolation.heal()));
    });

    // Nor does such a grant begin a second grace when its app comes back.
    const epochBegan = async () => {
      const [head] = await stage.onPrimaries('HGET', `${stage.prefix}\0roll`, '\0head');
      return JSON.parse(String(head)).since;
    };
    const before = await epochBegan();
    for (const proxy of proxies.proxies) proxy.heal();
    await cutOff.withLock('other', () => {}, { wait: ELECTION_TIMEOUT });
    expect(await epochBegan()).toBe(before);
  });
});

describe('on a Cluster', () => {
  const stage = new RedisStage(() => cluster({ replicas: 1, partitionable: true }));

  it('stops no lock for dead replicas alone', async () => {
    const locks = await stage.app();
    await freeze(stage, await replicasOf(stage));
    expect(await locks.withLock('key', () => 'granted')).toBe('granted');
  });

  it('counts no grant of a primary that is cut off with one app', async () => {
    const { set } = stage.topology;
    await set.whole();
    const proxies = await startProxies(set.servers);
    stage.afterTest(() => proxies.stop());
    const cutOff = await stage.app({
      ...options,
      redis: sourceOf(stage.topology.target(proxies)),
    });
    const kept = proxies.proxyOf(await stage.primaryOf('key'));
    await expectNoLostUpdate(stage, cutOff, async () => {
      for (const proxy of proxies.proxies) if (proxy !== kept) proxy.blackHole();
      await set
        .isolatePrimary(`${stage.prefix}key`)
        .then((isolation) => stage.afterTest(() => isolation.heal()));
    });
  });

  it('carries no lease to a new primary that the old one could grant anew within 1.5 s', async () => {
    const locks = await stage.app({ restartGrace: 60_000 });
    const short = await locks.acquire('key', { ttl: OVERLAP - 50 });
    const long = await locks.acquire(`{${stage.prefix}key}long`, { ttl: 60_000 });
    await stage.topology.set.failover(`${stage.prefix}key`, 'manual');
    await waitFor(() => short.signal.aborted, 'the short lease to be lost');
    await failureOf(short.release(), LockLostError);
    await long.release();
  });
});

describe.each<[string, () => Promise<Topology>]>([
  ['behind Sentinel', () => sentinel({ replicas: 0 })],
  ['on a Cluster', cluster],
])('a restarted primary %s', (_, start) => {
  const stage = new RedisStage(start);

  /** Gives how long the primary granted nothing. */
  async function pauseOf(locks: App) {
    const primary = await stage.primaryOf('key');
    const age = stopwatch();
    await primary.restart();
    return locks.withLock('key', age, { wait: Infinity });
  }

  it('grants nothing for 1.5 s beyond the shortest grace, in case a replaced one serves on', async () => {
    const locks = await stage.app();
    expect(await pauseOf(locks)).toBeGreaterThan(1000 + OVERLAP);
  });

  it('grants nothing for 1.5 s beyond restartGrace while an app is missing', async () => {
    const restartGrace = 5000;
    const locks = await stage.app({ restartGrace });
    const { proxies } = await stage.proxiedApp({ restartGrace });
    for (const proxy of proxies.proxies) proxy.refuse();
    expect(await pauseOf(locks)).toBeGreaterThan(restartGrace + OVERLAP);
  });
});
