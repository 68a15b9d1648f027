import { Cluster, type RedisOptions } from 'ioredis';
import type { ConnectionOptions } from '../../redis/client/client-options.js';
import { Connection } from '../../redis/client/connection.js';
import { readInfoFields, type InfoField } from '../../redis/client/replies.js';
import { SlotReader } from '../../redis/client/slot-reader.js';
import { unusable } from '../common/discovery.js';

/** Reads the `INFO` of each primary. Throws if one can't be reached. */
export async function askPrimaries(
  redis: RedisOptions | Cluster,
  timeout: number,
): Promise<InfoField[]> {
  const primaries = redis instanceof Cluster ? await primariesOf(redis) : [redis];
  return Promise.all(primaries.map((primary) => ask(primary, timeout)));
}

async function primariesOf(cluster: Cluster): Promise<ConnectionOptions[]> {
  const reader = new SlotReader(cluster, undefined);
  const slots = await reader.readSlots([]);
  const addresses = new Set(slots.flatMap((nodes) => nodes.slice(0, 1)));
  return [...addresses].map((address) => reader.optionsFor(address));
}

async function ask(primary: ConnectionOptions, timeout: number): Promise<InfoField> {
  let connection: Connection | undefined;
  try {
    return await new Promise((resolve, reject) => {
      let info: InfoField;
      connection = new Connection(primary, timeout, {
        handshake: async (client) => void (info = await readInfoFields(client.info())),
        up: () => resolve(info),
        down: reject,
      });
    });
  } catch (cause) {
    throw unusable(primary, cause as Error);
  } finally {
    connection?.close();
  }
}
