import { Cluster } from 'ioredis';
import { ignore } from '../common/ignore.js';
import type { AdminListener } from '../lock/store/admin.js';
import type { StoreListener } from '../lock/store/store.js';
import { RedisLockStore, type RedisSession } from '../redis/redis-store.js';
import { discover, unusable } from './common/discovery.js';
import { fromUser } from './common/exit.js';
import type { Invocation } from './common/invocation.js';

/** The command line holds no lock and waits for none. What goes wrong reaches it as an error. */
const NO_LISTENER: StoreListener & AdminListener = {
  log: { log: ignore, warn: ignore, error: ignore },
  woken: ignore,
  revoked: ignore,
  wakeAll: ignore,
  renewAll: ignore,
  describe: () => [],
};

export async function openSession(invocation: Invocation): Promise<RedisSession> {
  const { prefix, timeout, subject } = invocation;
  const redis = await discover(invocation);
  const store = new RedisLockStore({
    redis,
    prefix,
    redisTimeout: timeout,
    // With 0 it joins no member list, so it can't begin or prolong a grace period for the apps.
    restartGrace: 0,
    confirmReplicas: 0,
  });
  const session = fromUser(() => store.open(NO_LISTENER));
  await session.opened;
  // A Cluster with a primary away can still answer for the keys of the others.
  if (redis instanceof Cluster) return session;
  const outage = session.outage(subject);
  if (!outage) return session;
  await session.close();
  throw unusable(redis, outage);
}
