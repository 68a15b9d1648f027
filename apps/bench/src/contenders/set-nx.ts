import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_RETRY_INTERVAL, TTL, type Connect } from './contender.js';
import { lockClientOn, openClient } from './ioredis-client.js';

const DELETE_OWN_KEY = `
if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0`;

interface Scripts {
  deleteOwnKey(key: string, token: string): Promise<number>;
}

/** The least that a correct Redis lock can do: no renewal, no fence, no queue. */
export const connect: Connect = async (address, setting) => {
  const client = await openClient(address, setting);
  client.defineCommand('deleteOwnKey', { numberOfKeys: 1, lua: DELETE_OWN_KEY });
  const scripts = client as unknown as Scripts;
  const retryInterval = setting.retryInterval ?? DEFAULT_RETRY_INTERVAL;
  return lockClientOn(client, async (userId, work) => {
    const key = `balance:${userId}`;
    const token = randomUUID();
    while ((await client.set(key, token, 'PX', TTL, 'NX')) === null) await sleep(retryInterval);
    try {
      await work();
    } finally {
      await scripts.deleteOwnKey(key, token);
    }
  });
};
