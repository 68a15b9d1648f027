import type { RedisServer } from '@app/dev-servers';
import { Redis } from 'ioredis';
import { now } from '../clock.js';
import type { Leftover } from '../history/events.js';

// What PTTL says of a key that has just expired, and of one that never will.
const GONE = -2;
const NO_EXPIRY = -1;

/** Every key on a primary, with the time that it has left. */
export async function survey(primary: RedisServer): Promise<Leftover[]> {
  const client = new Redis(primary.url, { retryStrategy: null });
  try {
    const redisKeys = await client.keys('*');
    const times = await Promise.all(redisKeys.map((redisKey) => client.pttl(redisKey)));
    const at = now();
    return times.flatMap((left, index): Leftover[] => {
      const expiresIn = left === NO_EXPIRY ? null : left;
      return left === GONE
        ? []
        : [{ type: 'leftover', redisKey: redisKeys[index]!, at, expiresIn }];
    });
  } finally {
    client.disconnect();
  }
}
