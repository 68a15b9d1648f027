import { LOOPBACK } from '../loopback.js';
import { PATIENCE } from '../wait-for.js';
import type { ClusterMember } from './cluster-view.js';
import type { RedisServer } from './redis-server.js';

const KEYS_PER_MOVE = 100;

/** The steps of `redis-cli --cluster reshard`, for one slot, with a pause after the first key. */
export async function moveSlot(
  slot: number,
  source: ClusterMember,
  target: ClusterMember,
  firstKey: string,
  during?: () => Promise<void>,
): Promise<void> {
  await target.server.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', source.id);
  await source.server.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', target.id);
  try {
    await moveKeys([firstKey], source.server, target.server);
    await during?.();
  } finally {
    await drain(slot, source.server, target.server);
    await target.server.call('CLUSTER', 'SETSLOT', slot, 'NODE', target.id);
    await source.server.call('CLUSTER', 'SETSLOT', slot, 'NODE', target.id);
  }
}

async function drain(slot: number, source: RedisServer, target: RedisServer): Promise<void> {
  for (;;) {
    const keys = (await source.call('CLUSTER', 'GETKEYSINSLOT', slot, KEYS_PER_MOVE)) as string[];
    if (keys.length === 0) return;
    await moveKeys(keys, source, target);
  }
}

async function moveKeys(keys: string[], source: RedisServer, target: RedisServer): Promise<void> {
  const login = target.password === undefined ? [] : ['AUTH', target.password];
  await source.call('MIGRATE', LOOPBACK, target.port, '', 0, PATIENCE, ...login, 'KEYS', ...keys);
}
