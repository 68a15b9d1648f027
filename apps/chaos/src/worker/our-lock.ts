import { NestFactory } from '@nestjs/core';
import { Cluster } from 'ioredis';
import {
  LockBusyError,
  LockLostError,
  LockUnavailableError,
  RedisLockModule,
  RedisLockService,
} from 'nestjs-with-lock';
import type { Outcome } from '../history/events.js';
import { PREFIX } from '../settings.js';
import type { Lock } from './lock.js';
import type { Briefing } from './protocol.js';

/** The library, in a Nest application, through its public API alone. */
export async function openLock({ route, settings }: Briefing): Promise<Lock> {
  const { ttl, redisTimeout, confirmReplicas } = settings;
  const redis =
    'nodes' in route
      ? new Cluster(route.nodes, { natMap: route.natMap, lazyConnect: true })
      : route.options;
  const app = await NestFactory.createApplicationContext(
    RedisLockModule.forRoot({ redis, prefix: PREFIX, ttl, redisTimeout, confirmReplicas }),
    { logger: ['fatal', 'error', 'warn'] },
  );
  const locks = app.get(RedisLockService);
  return {
    run: (keys, wait, work) =>
      locks.withLock(
        keys,
        (lock) =>
          work({
            fences: Object.fromEntries(keys.map((key) => [key, lock.fenceOf(key)])),
            assertHeld: () => lock.assertHeld(),
          }),
        { wait },
      ),
    outcomeOf,
    close: () => app.close(),
  };
}

function outcomeOf(error: unknown): Outcome {
  if (error instanceof LockBusyError) return 'busy';
  if (error instanceof LockUnavailableError) return 'unavailable';
  return error instanceof LockLostError ? 'lost' : 'unexpected';
}
