import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { Strike } from './strike.js';

const FLUSH_INTERVAL = 200;

export async function restartEmpty({ stage: { topology }, redisKey }: Strike): Promise<void> {
  await (await topology.primaryOf(redisKey)).restart();
  await topology.whole();
}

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

export function crashPrimary({ stage, redisKey }: Strike): Promise<void> {
  return stage.topology.failover!(redisKey, 'crash');
}

export function switchPrimary({ stage, redisKey }: Strike): Promise<void> {
  return stage.topology.failover!(redisKey, 'manual');
}

/** The holder can't hear the Sentinels, so it stays with a primary that they have replaced. */
export async function deposePrimary(strike: Strike): Promise<void> {
  const { stage, holder, lasts } = strike;
  const links = stage.topology.sentinels.map((sentinel) => holder.network.proxyOf(sentinel));
  for (const link of links) link.refuse();
  try {
    await Promise.all([switchPrimary(strike), sleep(lasts)]);
  } finally {
    for (const link of links) link.heal();
  }
}

export function migrateSlot({ stage, redisKey, lasts }: Strike): Promise<void> {
  return stage.topology.migrateSlot!(redisKey, () => sleep(lasts));
}
