import { lockInfo, type LockInfo, type StoreListener } from '../lock/store.js';
import { plainError } from './client/errors.js';
import { readHolders } from './format/values.js';
import { QueryLane } from './lanes/query-lane.js';
import { FORCE_RELEASE, INSPECT } from './scripts/scripts.js';
import type { Server } from './servers/server.js';
import type { Supervisor } from './session/supervisor.js';

const KEYS_PER_SCAN = '1000';
const KEYS_REMEMBERED = 50_000;

/** Looks at locks and frees them, on behalf of a person. Rejects with what Redis said. */
export class Operator {
  readonly inspections: QueryLane<[] | [value: string, ttl: number, waiting: number, now: number]>;
  readonly forcedReleases: QueryLane<string[]>;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly listener: StoreListener,
  ) {
    this.inspections = new QueryLane(INSPECT, supervisor, 'if it may evict');
    this.forcedReleases = new QueryLane(FORCE_RELEASE, supervisor, 'always');
  }

  async inspect(key: string): Promise<LockInfo | null> {
    const reply = await this.inspections.ask(key);
    if (reply.length === 0) return null;
    const [value, ttl, waitingProcesses, now] = reply;
    const { limit, holders } = readHolders(value, ttl, now);
    return lockInfo(key, limit, holders, waitingProcesses);
  }

  async forceRelease(key: string): Promise<boolean> {
    const tokens = await this.forcedReleases.ask(key);
    // A holder in this process knows before the caller does.
    for (const token of tokens) this.listener.revoked(key, token);
    return tokens.length > 0;
  }

  async *list(pattern: string): AsyncIterable<LockInfo> {
    const { layout, topology } = this.supervisor;
    const servers = topology.servers();
    if (servers.length === 0) throw topology.outage(0);
    const match = layout.prefix.replace(/[\\*?[\]]/g, '\\$&') + pattern;
    const isNew = repeatFilter();
    for (const server of servers) {
      let cursor = '0';
      do {
        const [next, redisKeys] = await scan(server, cursor, match);
        const keys = redisKeys.filter(isNew).map((key) => layout.lockKey(key));
        const found = await Promise.all(keys.map((key) => this.inspect(key)));
        yield* found.filter((info) => info !== null);
        cursor = next;
      } while (cursor !== '0');
    }
  }
}

async function scan(server: Server, cursor: string, match: string): Promise<[string, string[]]> {
  if (server.outage) throw server.outage;
  const args = [cursor, 'MATCH', match, 'COUNT', KEYS_PER_SCAN, 'TYPE', 'string'];
  return server.connection.ask('scan', ...args).catch((error: unknown) => {
    throw server.outage ?? plainError(error);
  }) as Promise<[string, string[]]>;
}

/** SCAN repeats keys from around its cursor when the table shrinks, so the latest keys are enough. */
function repeatFilter(): (key: string) => boolean {
  let older = new Set<string>();
  let newer = new Set<string>();
  return (key) => {
    if (newer.has(key) || older.has(key)) return false;
    if (newer.add(key).size === KEYS_REMEMBERED) [older, newer] = [newer, new Set()];
    return true;
  };
}
