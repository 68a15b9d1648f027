import { requirePeer } from '../repository.js';
import { DEFAULT_RETRY_INTERVAL, TTL, type Connect } from './contender.js';
import { lockClientOn, openClient } from './ioredis-client.js';

const { Redlock } = requirePeer(
  '@sesamecare-oss/redlock',
) as typeof import('@sesamecare-oss/redlock');

export const connect: Connect = async (address, setting) => {
  const client = await openClient(address, setting);
  const retryDelay = setting.retryInterval ?? DEFAULT_RETRY_INTERVAL;
  const redlock = new Redlock([client], {
    retryCount: -1,
    retryDelay,
    retryJitter: retryDelay / 2, // The proportion of its defaults.
  });
  // Its fastest form: `using` would add a renewal timer and an AbortController to each lock.
  return lockClientOn(client, async (userId, work) => {
    const lock = await redlock.acquire([`balance:${userId}`], TTL);
    try {
      await work();
    } finally {
      await lock.release();
    }
  });
};
