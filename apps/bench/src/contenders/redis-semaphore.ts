import { requirePeer } from '../repository.js';
import { DEFAULT_RETRY_INTERVAL, LIMIT, TTL, type Connect } from './contender.js';
import { lockClientOn, openClient } from './ioredis-client.js';

const { Mutex, Semaphore } = requirePeer('redis-semaphore') as typeof import('redis-semaphore');

export const connect: Connect = async (address, setting) => {
  const client = await openClient(address, setting);
  const options = {
    lockTimeout: TTL,
    acquireTimeout: Infinity,
    retryInterval: setting.retryInterval ?? DEFAULT_RETRY_INTERVAL,
    refreshInterval: 0, // Its fastest form: no renewal timer.
  };
  const mutexes = lockClientOn(client, async (userId, work) => {
    const mutex = new Mutex(client, `balance:${userId}`, options);
    await mutex.acquire();
    try {
      await work();
    } finally {
      await mutex.release();
    }
  });
  return {
    ...mutexes,
    async withPermit(userId, work): Promise<void> {
      const semaphore = new Semaphore(client, `balance:${userId}`, LIMIT, options);
      await semaphore.acquire();
      try {
        await work();
      } finally {
        await semaphore.release();
      }
    },
  };
};
