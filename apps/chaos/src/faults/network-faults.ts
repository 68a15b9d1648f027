import { setTimeout as sleep } from 'node:timers/promises';
import type { Direction, FaultProxy } from '@app/dev-servers';
import { PREFIX } from '../settings.js';
import type { Inflict, Strike } from './strike.js';

const DIRECTIONS: Direction[] = ['requests', 'replies', 'both'];
const CHANCE_OF_ALL_WORKERS = 0.25;
const PAUSE_BETWEEN_DROPS = 150;

export function cut(strike: Strike): Promise<void> {
  return disturb(strike, (proxy) => proxy.refuse());
}

export function blackHole(strike: Strike): Promise<void> {
  return disturb(strike, (proxy) => proxy.blackHole());
}

export function delay(strike: Strike): Promise<void> {
  const { random, stage } = strike;
  const by = random.between([0.05, 1.25]) * stage.settings.ttl;
  const direction = random.pick(DIRECTIONS);
  return disturb(strike, (proxy) => proxy.delay(by, direction));
}

/** Again and again, Redis carries out a command on a lock and its answer never arrives. */
export function dropReplies(strike: Strike): Promise<void> {
  return disturb(strike, (proxy, healed) => {
    const drop = (): void => {
      if (healed.aborted) return;
      void proxy
        .dropNextReply((request) => request.includes(PREFIX))
        .then(() => setTimeout(drop, PAUSE_BETWEEN_DROPS));
    };
    drop();
  });
}

/** Half of the time the holder is in a black hole, so it can't learn that Redis lost its lease. */
export function behindHoldersBack(inflict: Inflict): Inflict {
  return async (strike) => {
    const { stage, holder, random } = strike;
    if (random.chance(0.5)) return inflict(strike);
    const { proxies } = holder.network;
    for (const proxy of proxies) proxy.blackHole();
    try {
      await Promise.all([inflict(strike), sleep(stage.settings.ttl)]);
    } finally {
      for (const proxy of proxies) proxy.heal();
    }
  };
}

/** Acts on every link of the holder, and now and then on every link of every worker. */
async function disturb(
  { stage, holder, lasts, random }: Strike,
  act: (proxy: FaultProxy, healed: AbortSignal) => void,
): Promise<void> {
  const victims = random.chance(CHANCE_OF_ALL_WORKERS) ? stage.workers : [holder];
  const proxies = victims.flatMap(({ network }) => network.proxies);
  const healing = new AbortController();
  for (const proxy of proxies) act(proxy, healing.signal);
  await sleep(lasts);
  healing.abort();
  for (const proxy of proxies) proxy.heal();
}
