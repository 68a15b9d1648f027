import { LOOPBACK } from '../loopback.js';
import type { RedisServer } from './redis-server.js';

export const SET_NAME = 'primary';
export const SENTINEL_COUNT = 3;

// Sentinels that suspect at the same moment split the vote, and the next election is seconds away.
// So they suspect one after the other, and the first may ask. It still needs a majority to lead.
const QUORUM = 1;
const DOWN_AFTER = 1_500;
const DOWN_AFTER_STEP = 500;
const FAILOVER_TIMEOUT = 3_000;

// After a manual failover the old primary goes on taking writes for four publish periods.
// A replica whose INFO is five ping periods old is not promoted, and the next election is seconds away.
// One that has lost its primary is asked only once a second, so five periods must be well above that.
const PERIODS = {
  'info-period': 300,
  'ping-period': 320,
  'publish-period': 300,
  'tilt-period': 1_000,
};

type Report = Record<string, string | undefined>;

export async function monitor(
  sentinel: RedisServer,
  rank: number,
  primary: RedisServer,
): Promise<void> {
  const { port, password } = primary;
  const settings = {
    'down-after-milliseconds': DOWN_AFTER + rank * DOWN_AFTER_STEP,
    'failover-timeout': FAILOVER_TIMEOUT,
    ...(password !== undefined && { 'auth-pass': password }),
  };
  // Before Redis 7 the periods are fixed, and a failover only takes longer.
  await sentinel
    .call('SENTINEL', 'DEBUG', ...Object.entries(PERIODS).flat())
    .catch(() => undefined);
  await sentinel.call('SENTINEL', 'MONITOR', SET_NAME, LOOPBACK, port, QUORUM);
  await sentinel.call('SENTINEL', 'SET', SET_NAME, ...Object.entries(settings).flat());
}

export async function primaryPortSeenBy(sentinel: RedisServer): Promise<number> {
  const address = await sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', SET_NAME);
  return Number((address as string[])[1]);
}

/** Whether this Sentinel knows the whole set, finds it well, and so could lead a failover. */
export async function seesWholeSet(
  sentinel: RedisServer,
  primary: RedisServer,
  replicaCount: number,
): Promise<boolean> {
  const seen = toReport(await sentinel.call('SENTINEL', 'MASTER', SET_NAME));
  const replicas = (await sentinel.call('SENTINEL', 'REPLICAS', SET_NAME)) as unknown[];
  const linked = replicas
    .map(toReport)
    .filter((replica) => replica.flags === 'slave' && replica['master-link-status'] === 'ok');
  return (
    Number(seen.port) === primary.port &&
    seen.flags === 'master' &&
    Number(seen['num-other-sentinels']) === SENTINEL_COUNT - 1 &&
    linked.length === replicaCount
  );
}

function toReport(reply: unknown): Report {
  const fields = reply as string[];
  return Object.fromEntries(
    fields.flatMap((name, index) => (index % 2 === 0 ? [[name, fields[index + 1]]] : [])),
  );
}
