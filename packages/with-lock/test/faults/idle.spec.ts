import { startProxies } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { sleep, times } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { App } from '../support/stage.js';
import { sourceOf } from '../support/target.js';
import { cluster, sentinel, single } from '../support/topologies.js';

/** An app that is used once falls idle between these times. The later is within the minute that is promised. */
const IDLE_BETWEEN = [43_000, 52_000] as const;
const [, IDLE_AFTER] = IDLE_BETWEEN;
/** Longer than any period of an app that is in use, and than a whole grace. */
const WATCHED_FOR = 13_000;

const use = (locks: App) => locks.withLock('key', () => {});
const expectGrantAtOnce = async (locks: App) =>
  expect(await locks.withLock('key', () => 1, { wait: 0, onUnavailable: 'skip' })).toBe(1);
const entriesOnList = async (stage: RedisStage) =>
  Number((await stage.onPrimaries('HLEN', `${stage.prefix}\0roll`))[0]) - 1;

const stories: (() => Promise<unknown>)[] = [];

/** Each has its own servers. One test runs them all, so that they sit out the minute side by side. */
function story<T extends RedisStage>(name: string, stage: T, tell: (stage: T) => Promise<unknown>) {
  stories.push(() =>
    tell(stage).catch((error: Error) => {
      throw Object.assign(error, { message: `${name}: ${error.message}` });
    }),
  );
}

/** Counts what an app sends to any server, Sentinels too. */
async function countedApp(stage: RedisStage) {
  const target = stage.topology.target();
  const sentinels = ('sentinels' in target && target.sentinels) || [];
  const ports = [...stage.topology.servers, ...sentinels].map(({ port }) => port!);
  const proxies = await startProxies(ports.map((port) => ({ port })));
  stage.afterTest(() => proxies.stop());
  const sent: string[] = [];
  for (const proxy of proxies.proxies) proxy.rewrite(([name]) => void sent.push(name!));
  const through = stage.topology.target(proxies);
  const viaProxy = sentinels.map(({ host, port }) => proxies.natMap[`${host}:${port}`]!);
  const redis = sourceOf(sentinels.length > 0 ? { ...through, sentinels: viaProxy } : through);
  return { locks: await stage.app({ redis }), sent };
}

async function expectSilence(stage: RedisStage) {
  const { locks, sent } = await countedApp(stage);
  await use(locks);
  await sleep(IDLE_AFTER);
  expect(sent.splice(0)).not.toEqual([]);
  await sleep(WATCHED_FOR);
  expect(sent).toEqual([]);
  await expectGrantAtOnce(locks);
}

story('It sends nothing to one Redis', new RedisStage(single), expectSilence);
story(
  'It sends nothing to Sentinel',
  new RedisStage(() => sentinel({ replicas: 0 })),
  expectSilence,
);
story('It sends nothing to a Cluster', new RedisStage(cluster), expectSilence);

story('It leaves the list, unless it has a minHold', new RedisStage(single), async (stage) => {
  const [idle, reserved] = await stage.pair();
  await reserved.withLock('reserved', () => {}, { minHold: 600_000 });
  await sleep(IDLE_AFTER);
  expect(await entriesOnList(stage)).toBe(1);
  await use(idle);
  expect(await entriesOnList(stage)).toBe(2);
});

story('It checks in, though it fell idle in the outage', new RedisStage(single), async (stage) => {
  const { server } = stage.topology;
  const [quiet, busy] = await stage.pair({ restartGrace: 60_000 });
  await busy.acquire('held', { ttl: 60_000 });
  await use(quiet);
  await sleep(IDLE_BETWEEN[0]);
  await server.kill();
  await sleep(IDLE_AFTER - IDLE_BETWEEN[0]);
  await server.restart();
  await use(busy);
});

story('It fails no call by closing in an outage', new RedisStage(single), async (stage) => {
  const { server } = stage.topology;
  const [closing, busy] = await stage.pair();
  await Promise.all([use(closing), use(busy)]);
  await server.kill();
  await Promise.all([use(busy), closing.close(), sleep(1000).then(() => server.restart())]);
});

story('Ten of them fail no call in two restarts', new RedisStage(single), async (stage) => {
  const [busy, ...idle] = await Promise.all(times(11, () => stage.app()));
  await busy!.acquire('held');
  await sleep(IDLE_AFTER);
  await stage.topology.server.restart();
  const calls = [use(busy!), sleep(3000).then(() => stage.topology.server.restart())];
  await Promise.all([...calls, sleep(3500).then(() => Promise.all([busy!, idle[0]!].map(use)))]);
});

const cache = () => single({ args: ['--maxmemory', '3mb', '--maxmemory-policy', 'allkeys-lru'] });
story('It is served at once by a busy cache', new RedisStage(cache), async (stage) => {
  const { server } = stage.topology;
  const locks = await stage.app();
  await use(locks);
  const value = 'x'.repeat(20_000);
  for (let key = 0; key < 650; key++)
    await Promise.all([server.call('SET', key, value), sleep(100)]);
  expect(await server.call('EXISTS', 0)).toBe(0);
  await expectGrantAtOnce(locks);
});

const replicated = () => cluster({ replicas: 1 });
story("It notices a Cluster's failover", new RedisStage(replicated), async (stage) => {
  const locks = await stage.app();
  await use(locks);
  await sleep(IDLE_AFTER);
  await stage.topology.set.failover(`${stage.prefix}key`, 'manual');
  await sleep(WATCHED_FOR);
  await expectGrantAtOnce(locks);
});

it('costs nothing that an app is idle', async () => {
  const ends = await Promise.allSettled(stories.map((tell) => tell()));
  expect(ends.flatMap((end) => (end.status === 'rejected' ? String(end.reason) : []))).toEqual([]);
}, 120_000);
