import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_RETRY_INTERVAL, TTL, type Connect } from './contender.js';
import { lockClientOn, openClient } from './ioredis-client.js';

const ACQUIRE = `
local mark = redis.call('HMGET', KEYS[1], 'fence', 'grace', KEYS[2])[1]
local time = redis.call('TIME')
if not redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2]) then return 0 end
local fence = math.max(time[1] * 1000000 + time[2], (mark or 0) + 1)
redis.call('HSET', KEYS[1], 'fence', string.format('%.0f', fence))
return fence`;

const RELEASE = `
if redis.call('GET', KEYS[2]) ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[2])
return redis.call('HLEN', KEYS[1])`;

interface Scripts {
  acquire(state: string, key: string, token: string, ttl: number): Promise<number>;
  release(state: string, key: string, token: string): Promise<number>;
}

/** The seven commands that our scripts run for a free key, with no engine around them. */
export const connect: Connect = async (address, setting) => {
  const client = await openClient(address, setting);
  client.defineCommand('acquire', { numberOfKeys: 2, lua: ACQUIRE });
  client.defineCommand('release', { numberOfKeys: 2, lua: RELEASE });
  const scripts = client as unknown as Scripts;
  let tokens = 0;
  return lockClientOn(client, async (userId, work) => {
    const key = `floor:balance:${userId}`;
    const token = `${process.pid}:${tokens++}`;
    while ((await scripts.acquire('floor:state', key, token, TTL)) === 0)
      await sleep(DEFAULT_RETRY_INTERVAL);
    try {
      await work();
    } finally {
      await scripts.release('floor:state', key, token);
    }
  });
};
