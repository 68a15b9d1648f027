import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ScheduleModule } from '@nestjs/schedule';
import { Cluster } from 'ioredis';
import {
  type HeldLock,
  LockBusyError,
  LockLostError,
  LockUnavailableError,
  RedisLockModule,
  RedisLockService,
} from 'nestjs-with-lock';
import type { Outcome } from '../history/events.js';
import { isShared } from '../history/holds.js';
import { MODULE_WAIT, type OwnOptions, PREFIX } from '../settings.js';
import type { Extras, Held, Lock } from './lock.js';
import type { Briefing } from './protocol.js';
import type { TickingJob } from './ticking-job.js';

class TicketRefused extends Error {}

@Module({})
class WorkerModule {}

/** The library, in a Nest application, through its public API alone. */
export async function openLock(
  { route, settings }: Pick<Briefing, 'route' | 'settings'>,
  own: OwnOptions,
  job?: TickingJob,
): Promise<Lock> {
  const { redisTimeout, confirmReplicas } = settings;
  const redis =
    'nodes' in route
      ? new Cluster(route.nodes, { natMap: route.natMap, lazyConnect: true })
      : route.options;
  const options = {
    redis,
    prefix: PREFIX,
    wait: MODULE_WAIT,
    redisTimeout,
    confirmReplicas,
    ...own,
  };
  const app = await NestFactory.createApplicationContext(
    {
      module: WorkerModule,
      imports: [RedisLockModule.forRoot(options), ScheduleModule.forRoot()],
      providers: job ? [job.provider] : [],
    },
    { logger: job?.logger ?? ['fatal', 'error', 'warn'] },
  );
  const locks = app.get(RedisLockService);
  return {
    run: (job, work) => {
      const { keys, wait, limit, weight, mode } = job;
      const options = { wait, ttl: job.ttl, limit, weight, mode };
      return locks.withLock(keys, (lock) => work(heldOf(lock, isShared(job) ? [] : keys)), options);
    },
    extras: extrasOf(locks),
    forceRelease: (key) => locks.forceRelease(key),
    outcomeOf,
    close: () => app.close(),
  };
}

function extrasOf(locks: RedisLockService): Extras {
  return {
    async leadOnce(key, work, stop) {
      let endTerm!: () => void;
      const term = new Promise<void>((resolve) => (endTerm = resolve));
      const leader = locks.lead(key, (lock) => work(heldOf(lock)).finally(endTerm));
      const withdraw = (): void => {
        if (!leader.leading) endTerm();
      };
      stop.addEventListener('abort', withdraw);
      await term;
      stop.removeEventListener('abort', withdraw);
      await leader.stop();
    },

    async detach({ keys, wait }, work, life) {
      await using handle = await locks.acquire(keys, { wait });
      await work(heldOf(handle));
      return await handle.detach(life);
    },

    async resume(ticket, work) {
      await using handle = await locks.resume(ticket);
      if (!handle) throw new TicketRefused();
      await work(heldOf(handle));
    },
  };
}

function heldOf(lock: HeldLock, fenced: readonly string[] = lock.keys): Held {
  return {
    fences: Object.fromEntries(fenced.map((key) => [key, lock.fenceOf(key)])),
    assertHeld: () => lock.assertHeld(),
  };
}

function outcomeOf(error: unknown): Outcome {
  if (error instanceof LockBusyError || error instanceof TicketRefused) return 'busy';
  if (error instanceof LockUnavailableError) return 'unavailable';
  return error instanceof LockLostError ? 'lost' : 'unexpected';
}
