import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { Strike } from './strike.js';

const FLUSH_INTERVAL = 200;
const SLOTS_RESHARDED = 500;

export async function flushScripts({ stage, lasts }: Strike): Promise<void> {
  const primaries = await stage.topology.primaries();
  for (const end = now() + lasts; now() < end; await sleep(FLUSH_INTERVAL)) {
    await Promise.all(primaries.map((primary) => primary.call('SCRIPT', 'FLUSH')));
  }
}

export async function exhaustMemory({ stage, redisKey, lasts }: Strike): Promise<void> {
  const primary = await stage.topology.primaryOf(redisKey);
  await primary.call('CONFIG', 'SET', 'maxmemory', 1);
  await sleep(lasts);
  await primary.call('CONFIG', 'SET', 'maxmemory', 0);
}

export function migrateSlot({ stage, redisKey, lasts }: Strike): Promise<void> {
  return stage.topology.migrateSlot!(redisKey, () => sleep(lasts));
}

/** Moves a node's lowest slots, and the key's own. */
export async function reshard({ stage, redisKey, random }: Strike): Promise<void> {
  const { topology } = stage;
  const [source, target] = random.shuffle(await topology.primaries());
  await topology.reshard!(source!, target!, SLOTS_RESHARDED);
  await topology.migrateSlot!(redisKey, async () => {});
}
