import { LOOPBACK } from '../loopback.js';
import { waitFor } from '../wait-for.js';
import type { RedisServer } from './redis-server.js';

export const PRIMARY_COUNT = 3;
const SLOT_COUNT = 16_384;

/** Shares the slots among the first three servers, and deals out the others as their replicas. */
export async function formCluster(servers: readonly RedisServer[]): Promise<void> {
  const primaries = servers.slice(0, PRIMARY_COUNT);
  for (const [index, server] of servers.entries()) {
    await server.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    if (index < PRIMARY_COUNT) await server.call('CLUSTER', 'ADDSLOTS', ...slotsOf(index));
    for (const { port } of servers.slice(0, index)) {
      await server.call('CLUSTER', 'MEET', LOOPBACK, port);
    }
  }
  for (const [index, replica] of servers.slice(PRIMARY_COUNT).entries()) {
    const id = String(await primaries[index % PRIMARY_COUNT]!.call('CLUSTER', 'MYID'));
    await waitFor(() => replica.call('CLUSTER', 'REPLICATE', id), 'a replica to meet its primary');
  }
}

function slotsOf(primaryIndex: number): number[] {
  const first = Math.round((primaryIndex * SLOT_COUNT) / PRIMARY_COUNT);
  const end = Math.round(((primaryIndex + 1) * SLOT_COUNT) / PRIMARY_COUNT);
  return Array.from({ length: end - first }, (_, offset) => first + offset);
}
