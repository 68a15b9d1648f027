import type { RedisAddress, Setting } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import type { Load } from '../worker/closed-loop.js';
import type { Site } from './site.js';
import { Team } from './team.js';

const RETRY_INTERVALS = [1, 10, 100];

/** Every setting that can make a difference to this contender, under this load, there. */
export function settingsToTry(name: ContenderName, load: Load, redis: RedisAddress): Setting[] {
  const { polls, autoPipelines } = CONTENDERS[name];
  const mayPipeline = autoPipelines === 'anywhere' || !redis.isCluster;
  const pipelining = autoPipelines ? [false, ...(mayPipeline ? [true] : [])] : [undefined];
  const intervals = polls && load.keys !== 'distinct' ? RETRY_INTERVALS : [undefined];
  return pipelining.flatMap((autoPipelining) =>
    intervals.map((retryInterval) => ({ retryInterval, autoPipelining })),
  );
}

/** The setting with the highest rate, tried in processes that the measured rounds will not use. */
export async function findBestSetting(
  name: ContenderName,
  load: Load,
  site: Site,
  seconds: number,
): Promise<Setting> {
  const settings = settingsToTry(name, load, site.address);
  let best = { setting: settings[0]!, rate: 0 };
  if (settings.length === 1) return best.setting;

  await using team = new Team(name, load.processes, site.address);
  // The first and the last differ in pipelining, so they warm up both paths through the client.
  for (const setting of [settings[0]!, settings.at(-1)!]) {
    await team.connect(setting);
    await team.run({ ...load, keys: 'distinct', work: 'empty' }, seconds);
  }
  for (const setting of settings) {
    await team.connect(setting);
    const { rate } = await team.measure(load, seconds, site);
    if (rate > best.rate) best = { setting, rate };
  }
  return best.setting;
}
