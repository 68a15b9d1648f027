import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { Redis } from 'ioredis';
import { ReportCache } from '../src/report-cache.js';
import { Apps, times } from './support/apps.js';

const apps = new Apps();
let redis: Redis;

beforeEach(() => void (redis = new Redis(apps.redis.url)));
afterEach(() => redis.quit());

it('50 requests that miss the cache in two apps render the report once', async () => {
  let renders = 0;
  const caches = await apps.pair(() => new ReportCache(redis, () => sleep(20, `#${++renders}`)));
  const reports = await times(50, (index) => caches[index % 2]!.get('march'));
  expect(reports).toEqual(Array(50).fill('#1'));
});

it('500 requests all get the report, though each look at the cache is slow', async () => {
  let looks = 0;
  const slow = {
    get: (key: string) => (looks++, sleep(25).then(() => redis.get(key))),
    set: redis.set.bind(redis),
  };
  const [cache] = await apps.pair(() => new ReportCache(slow as never, async () => 'rendered'));
  expect(await times(500, () => cache.get('may'))).toEqual(Array(500).fill('rendered'));
  expect(looks).toBeLessThan(510);
});

it('a hit takes no lock', async () => {
  const [cache] = await apps.pair(() => new ReportCache(redis, async () => 'rendered'));
  await redis.mset('report:april', 'cached', 'lock:fill-report:april', 'a rival');
  expect(await cache.get('april')).toBe('cached');
});
