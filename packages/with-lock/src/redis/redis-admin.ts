import { randomUUID } from 'node:crypto';
import type { HolderInfo, LeaseName, LockInfo, StoreAdmin } from '../lock/store/admin.js';
import { lockInfo } from '../lock/store/admin.js';
import type { StoreListener } from '../lock/store/store.js';
import { plainError } from './client/errors.js';
import { isReserved, processOf, readHolders } from './format/values.js';
import { holderReport, type LockReport } from './lock-report.js';
import { QueryOperation } from './operations/query-operation.js';
import { FORCE_RELEASE, INSPECT } from './scripts/scripts.js';
import type { Limitation } from './servers/limitation.js';
import type { Server } from './servers/server.js';
import type { Finding } from './supervisor/inquiries.js';
import type { Supervisor } from './supervisor/supervisor.js';

const KEYS_PER_SCAN = '1000';
const KEYS_REMEMBERED = 50_000;

/** Looks at locks and frees them, on behalf of a person. Rejects with what Redis said. */
export class RedisAdmin implements StoreAdmin {
  readonly inspections: QueryOperation<
    [] | [value: string, ttl: number, waiting: number, now: number]
  >;
  readonly forcedReleases: QueryOperation<string[]>;
  /** Kept beside the holders that `inspect` gives, since a token is not for people to see. */
  private readonly tokens = new WeakMap<HolderInfo, string>();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly listener: StoreListener,
  ) {
    this.inspections = new QueryOperation(INSPECT, supervisor, 'if it may evict');
    this.forcedReleases = new QueryOperation(FORCE_RELEASE, supervisor, 'always');
  }

  async inspect(key: string): Promise<LockInfo | null> {
    const reply = await this.inspections.ask(key);
    if (reply.length === 0) return null;
    const [value, ttl, waitingProcesses, now] = reply;
    const { limit, holders } = readHolders(value, ttl, now);
    for (const { info, token } of holders) this.tokens.set(info, token);
    const infos = holders.map(({ info }) => info);
    return lockInfo(key, limit, infos, waitingProcesses);
  }

  /** Asks the holders of locks that `inspect` or `list` gave what they do. All processes are asked at once. */
  async report(locks: readonly LockInfo[], timeout: number): Promise<LockReport[]> {
    const findings = new Map<HolderInfo, Finding | 'reserved' | undefined>();
    const byProcess = new Map<string, Map<HolderInfo, LeaseName>>();
    for (const { key, holders } of locks) {
      for (const holder of holders) {
        const token = this.tokens.get(holder) ?? '';
        const process = processOf(token);
        if (isReserved(token)) findings.set(holder, 'reserved');
        else if (process)
          byProcess.set(process, (byProcess.get(process) ?? new Map()).set(holder, { key, token }));
      }
    }
    const { inquiries } = this.supervisor.wakeUps;
    await Promise.all(
      [...byProcess].map(async ([process, leases]) => {
        const found = await inquiries.ask(process, [...leases.values()], timeout);
        [...leases.keys()].forEach((holder, at) => findings.set(holder, found[at]));
      }),
    );
    return locks.map((lock) => ({
      ...lock,
      holders: lock.holders.map((one) => holderReport(one, findings.get(one) ?? 'unasked')),
    }));
  }

  async forceRelease(key: string): Promise<boolean> {
    const tokens = await this.forcedReleases.ask(key);
    // A holder in this process knows before the caller does.
    for (const token of tokens) this.listener.revoked(key, token);
    return tokens.length > 0;
  }

  /** One on each primary. */
  healthKeys(): string[] {
    const { topology, layout } = this.supervisor;
    const slots = new Map<unknown, number>();
    for (let slot = 0; slot < topology.slots; slot++) slots.set(topology.serverFor(slot), slot);
    return [...slots.values()].map((slot) => `health:${layout.tag(slot)}${randomUUID()}`);
  }

  limitations(): Limitation[] {
    return this.supervisor.limitations();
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
  return server.connection.callAsync('scan', ...args).catch((error: unknown) => {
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
