import { startProxies } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { sleep } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { sourceOf } from '../support/target.js';
import { cluster, sentinel, single } from '../support/topologies.js';

/** Within the minute that is promised. */
const SILENT_AFTER = 52_000;
/** Longer than any period of an app that is in use. */
const WATCHED_FOR = 11_000;

// One test has them all, so that they sit out the minute side by side.
const stages = {
  single: new RedisStage(single),
  noRunId: new RedisStage(() => single({ args: ['--rename-command', 'INFO', 'HIDDEN'] })),
  sentinel: new RedisStage(() => sentinel({ replicas: 0 })),
  cluster: new RedisStage(cluster),
};
const keeper = new RedisStage(single);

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

it('has an idle app send nothing, serves its next call, and keeps an app with a minHold on the roll', async () => {
  const apps = await Promise.all(Object.values<RedisStage>(stages).map(countedApp));
  const resting = await keeper.app();
  await resting.withLock('key', () => {}, { minHold: 600_000 });
  for (const { locks } of apps) await locks.withLock('key', () => {});

  await sleep(SILENT_AFTER);
  for (const { sent } of apps) expect(sent.splice(0)).not.toEqual([]);
  await sleep(WATCHED_FOR);
  expect(apps.map(({ sent }) => sent)).toEqual([[], [], [], []]);

  const entries = (stage: RedisStage) => stage.onPrimaries('HLEN', `${stage.prefix}\0roll`);
  expect([await entries(stages.single), await entries(keeper)]).toEqual([[1], [2]]);
  const impatient = { wait: 0, onUnavailable: 'skip' } as const;
  for (const { locks } of apps) expect(await locks.withLock('key', () => 1, impatient)).toBe(1);
  expect(await entries(stages.single)).toEqual([2]);
});
