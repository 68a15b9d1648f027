import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '@app/dev-servers';
import { Redis } from 'ioredis';
import { now } from '../clock.js';
import { allKeys, redisKeyOf } from '../settings.js';
import type { Prepare, Strike } from './strike.js';

const POLICIES = {
  volatile: ['volatile-lru', 'volatile-lfu', 'volatile-random', 'volatile-ttl'],
  allkeys: ['allkeys-lru', 'allkeys-lfu', 'allkeys-random'],
};

const NOTICE_MARGIN = 1_500;
const HEADROOM = 1_000_000;
const FILL_INTERVAL = 50;
/** Longer than any lease, so that `volatile-ttl` takes the locks first. */
const FILLER_SECONDS = 600;
// One script, so that the entry has its expiry before Redis looks for something to evict.
const FILL = `redis.call('SETRANGE', KEYS[1], ARGV[1], 'x') redis.call('EXPIRE', KEYS[1], ARGV[2])`;

/** Another user of the server fills it, as a cache would, and Redis evicts to make room. */
export function evict(kind: keyof typeof POLICIES): Prepare {
  return async (strike) => {
    const { stage, redisKey, random } = strike;
    const primary = await stage.topology.primaryOf(redisKey);
    await primary.call('CONFIG', 'SET', 'maxmemory-policy', random.pick(POLICIES[kind]));
    await setRoom(primary, 100 * HEADROOM);
    await sleep(timeToNotice(1.5 * stage.settings.ttl));
    return async () => {
      const listener = await recordEvictions(primary, strike);
      try {
        await fill(primary, strike);
      } finally {
        listener.disconnect();
        await primary.call('CONFIG', 'SET', 'maxmemory', 0);
        await primary.call('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
      }
    };
  };
}

/** The library rereads the policy every half grace, or every 5 s, and holders then renew. */
function timeToNotice(grace: number): number {
  return Math.min(grace / 2, 5_000) + NOTICE_MARGIN;
}

async function setRoom(server: RedisServer, bytes: number): Promise<void> {
  const used = /used_memory:(\d+)/.exec(String(await server.call('INFO', 'memory')))![1];
  await server.call('CONFIG', 'SET', 'maxmemory', Number(used) + bytes);
}

/** Some entries are larger than all the room there is, so even a key in constant use must go. */
async function fill(server: RedisServer, { redisKey, lasts, random }: Strike): Promise<void> {
  const slotTag = /{.+}/.exec(redisKey)?.[0] ?? `{${redisKey}}`;
  const fillers: string[] = [];
  await setRoom(server, HEADROOM);
  for (const end = now() + lasts; now() < end; await sleep(FILL_INTERVAL)) {
    const filler = `cache:${slotTag}:${fillers.length}`;
    const size = Math.round(HEADROOM * (random.chance(0.3) ? 1.5 : random.between([0.01, 0.3])));
    fillers.push(filler);
    // It fails while the server has nothing left that it may evict.
    await server.call('EVAL', FILL, 1, filler, size, FILLER_SECONDS).catch(() => undefined);
  }
  await server.call('DEL', ...fillers);
}

async function recordEvictions(server: RedisServer, { stage }: Strike): Promise<Redis> {
  await server.call('CONFIG', 'SET', 'notify-keyspace-events', 'Ee');
  const listener = new Redis(server.url, { retryStrategy: null });
  listener.on('message', (_: string, redisKey: string) => {
    const key = allKeys(stage.settings).find((candidate) => redisKeyOf(candidate) === redisKey);
    if (key !== undefined) stage.record({ type: 'eviction', key, at: now() });
  });
  await listener.subscribe('__keyevent@0__:evicted');
  return listener;
}
