import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type * as WithLockPackage from 'nestjs-with-lock';
import { LIMIT, type LockClient, type RedisAddress, type Work } from './contender.js';
import { commandsSent, openClient } from './ioredis-client.js';

/** Today's library, or the released one. */
export type Library = Pick<
  typeof WithLockPackage,
  'RedisLockModule' | 'RedisLockService' | 'WithLock'
>;

/** Starts a Nest app that locks through the decorator of either version. */
export async function startApp(
  { RedisLockModule, RedisLockService, WithLock }: Library,
  address: RedisAddress,
  options: Omit<WithLockPackage.RedisLockModuleOptions, 'redis'>,
): Promise<LockClient> {
  const cluster = address.isCluster ? await openClient(address, {}) : undefined;

  @Injectable()
  class Balances {
    @WithLock('balance:<userId>')
    update(userId: string, work: Work): Promise<void> {
      return work();
    }

    @WithLock('balance:<userId>', { wait: Infinity })
    updateEventually(userId: string, work: Work): Promise<void> {
      return work();
    }

    @WithLock('balance:<userId>', { limit: LIMIT })
    export(userId: string, work: Work): Promise<void> {
      return work();
    }

    @WithLock('balance:<userId>', { mode: 'shared' })
    read(userId: string, work: Work): Promise<void> {
      return work();
    }
  }

  @Module({
    imports: [
      RedisLockModule.forRoot({ redis: cluster ?? address.sentinel ?? address.url, ...options }),
    ],
    providers: [Balances],
  })
  class BenchModule {}

  const app = await NestFactory.createApplicationContext(BenchModule, {
    logger: ['error', 'warn'],
  });
  const balances = app.get(Balances);
  return {
    withLock: (userId, work) => balances.update(userId, work),
    withLockEventually: (userId, work) => balances.updateEventually(userId, work),
    withPlace: (userId, work) => balances.export(userId, work),
    withReadLock: (userId, work) => balances.read(userId, work),
    lead(work): void {
      app.enableShutdownHooks();
      app.get(RedisLockService).lead('leader', ({ signal }) => work(signal));
    },
    commandsSent,
    async close(): Promise<void> {
      await app.close();
      cluster?.disconnect();
    },
  };
}
