import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type * as Library from 'nestjs-with-lock';
import { importReleased } from '../repository.js';
import { LIMIT, type Connect, type Work } from './contender.js';
import { openClient } from './ioredis-client.js';

export type Version = 'with-lock' | 'released';

/**
 * Today's library or the released one. The released one has a prefix of its own, as long as the
 * default, so that it pays for nothing that today's code stores.
 */
export async function loadVersion(version: Version) {
  return version === 'released'
    ? { library: await importReleased<typeof Library>('index.js'), options: { prefix: 'prev:' } }
    : { library: await import('nestjs-with-lock'), options: {} };
}

/** Each connection is a Nest app that locks through the decorator. */
export async function connector(version: Version): Promise<Connect> {
  const { library, options } = await loadVersion(version);
  const { RedisLockModule, WithLock } = library;

  return async (address) => {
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
      withPermit: (userId, work) => balances.export(userId, work),
      async close(): Promise<void> {
        await app.close();
        cluster?.disconnect();
      },
    };
  };
}
