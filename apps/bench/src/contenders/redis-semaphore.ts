import { requirePeer } from '../repository.js';
import { DEFAULT_RETRY_INTERVAL, TTL, type Connect } from './contender.js';
import { lockClientOn, openClient } from './ioredis-client.js';

const { Mutex } = requirePeer('redis-semaphore') as typeof import('redis-semaphore');

export const connect: Connect = async (address, setting) => {
  const client = await openClient(address, setting);
  const options = {
    lockTimeout: TTL,
    acquireTimeout: Infinity,
    retryInterval: setting.retryInterval ?? DEFAULT_RETRY_INTERVAL,
    refreshInterval: 0, // Its fastest form: no renewal timer.
  };
  return lockClientOn(client, async (userId, work) => {
    const mutex = new Mutex(client, `balance:${userId}`, options);
    await mutex.acquire();
    try {
      await work();
    } finally {
      await mutex.release();
    }
  });
};
