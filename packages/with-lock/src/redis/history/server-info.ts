import { Problem } from '../client/problems.js';
import { readInfoFields } from '../client/replies.js';

/** What `INFO` says. A proxy or a hosted service may leave any of it out, or refuse the command. */
export interface ServerInfo {
  readonly runId?: string | undefined;
  /** Changes when the server restarts, and when it is promoted to primary. */
  readonly identity?: string | undefined;
  /** The identity is known to change at every restart and every promotion. */
  readonly showsEveryEpoch: boolean;
  /** It may have been a replica, so its uptime does not say since when it has been the primary. */
  readonly promoted: boolean;
  /** It has been running for at least this many milliseconds. */
  readonly uptime: number;
  readonly evictionPolicy?: string | undefined;
  readonly evictedKeys?: string | undefined;
}

export const NO_INFO: ServerInfo = { showsEveryEpoch: false, promoted: false, uptime: 0 };

/** Rejects unless the server is a working primary. */
export async function readServerInfo(reply: Promise<unknown>): Promise<ServerInfo> {
  const field = await readInfoFields(reply);
  // An id of zeros is no id. Some services hide ids that way, and Redis so shows a missing second
  // id.
  const id = (name: string): string | undefined => field(name)?.replace(/^0*$/, '') || undefined;
  if (field('loading') === '1') throw new Error('Redis is loading its data');
  if (field('role') === 'slave')
    throw new Problem('replication', 'The server is a replica, not a primary');
  // Dragonfly has no run id, so its replication id is used, which is new at each start. That would
  // not do for Redis, where it also changes when a replica attaches.
  const runId = field('run_id') === undefined ? id('master_replid') : id('run_id');
  const formerId = id('master_replid2');
  const showsEveryEpoch = runId !== undefined && field('master_replid2') !== undefined;
  // The uptime is a difference of whole seconds, and so may be up to one too high.
  const seconds = runId === undefined ? 0 : Number(field('uptime_in_seconds')) - 1;
  return {
    runId,
    identity: runId && `${runId}/${formerId ?? 0}`,
    showsEveryEpoch,
    promoted: runId !== undefined && (formerId !== undefined || !showsEveryEpoch),
    uptime: seconds > 0 ? seconds * 1000 : 0,
    evictionPolicy: field('maxmemory_policy'),
    evictedKeys: field('evicted_keys'),
  };
}
