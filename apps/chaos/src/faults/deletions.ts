import { now } from '../clock.js';
import type { Deletion } from '../history/events.js';
import { allKeys } from '../settings.js';
import { pickRival, type Strike } from './strike.js';

export async function flush({ stage }: Strike): Promise<void> {
  const primaries = await stage.topology.primaries();
  const flushAll = (): Promise<unknown> =>
    Promise.all(primaries.map((primary) => primary.call('FLUSHALL')));
  stage.record(await deletion('flush', allKeys(stage.settings), flushAll));
}

export async function forceRelease(strike: Strike): Promise<void> {
  const { stage, key } = strike;
  stage.record(await deletion('force', [key], () => pickRival(strike).forceRelease(key)));
}

async function deletion(
  by: Deletion['by'],
  keys: string[],
  remove: () => Promise<unknown>,
): Promise<Deletion> {
  const from = now();
  await remove();
  // A fence is Redis's time in microseconds, and Redis has this machine's clock.
  return { type: 'deletion', by, keys, from, until: now(), lastFence: (Date.now() + 1) * 1_000 };
}
