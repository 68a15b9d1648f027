import type { RedisServer } from './redis-server.js';
import { serverOn } from './server-group.js';

/** What one node believes about another. */
export interface ClusterMember {
  readonly id: string;
  readonly server: RedisServer;
  readonly healthy: boolean;
  /** Set for a replica. */
  readonly primaryId: string | undefined;
  readonly slots: readonly (readonly [first: number, last: number])[];
}

/** The cluster as `witness` sees it, in the order of `servers`. */
export async function viewOf(
  witness: RedisServer,
  servers: readonly RedisServer[],
): Promise<ClusterMember[]> {
  const lines = String(await witness.call('CLUSTER', 'NODES')).trim();
  return lines
    .split('\n')
    .map((line) => parseMember(line, servers))
    .sort((a, b) => servers.indexOf(a.server) - servers.indexOf(b.server));
}

export function ownerOf(slot: number, view: readonly ClusterMember[]): ClusterMember {
  const owner = view.find(({ slots }) =>
    slots.some(([first, last]) => first <= slot && slot <= last),
  );
  if (!owner) throw new Error(`Slot ${slot} has no owner.`);
  return owner;
}

/** Equal for two views that agree on every node's role, health and slots. */
export function fingerprint(view: readonly ClusterMember[]): string {
  return JSON.stringify(view.map((member) => ({ ...member, server: member.server.port })));
}

function parseMember(line: string, servers: readonly RedisServer[]): ClusterMember {
  const [id = '', address = '', flags = '', primaryId, , , , link, ...slots] = line.split(' ');
  return {
    id,
    server: serverOn(Number(/:(\d+)@/.exec(address)?.[1]), servers),
    healthy: link === 'connected' && !/fail|handshake/.test(flags),
    primaryId: primaryId === '-' ? undefined : primaryId,
    // Square brackets mark a slot that is on the move, which its owner also lists plainly.
    slots: slots.filter((range) => !range.startsWith('[')).map(parseRange),
  };
}

function parseRange(range: string): [first: number, last: number] {
  const [first, last = first] = range.split('-');
  return [Number(first), Number(last)];
}
