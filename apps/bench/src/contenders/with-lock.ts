import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { RedisLockModule, WithLock, type RedisLockModuleOptions } from 'nestjs-with-lock';
import type { Connect, LockClient, RedisAddress, Work } from './contender.js';
import { commandsSent, openClient } from './ioredis-client.js';

@Injectable()
class Balances {
  @WithLock('balance:<userId>')
  update(userId: string, work: Work): Promise<void> {
    return work();
  }
}

async function start(
  address: RedisAddress,
  options: Omit<RedisLockModuleOptions, 'redis'>,
): Promise<LockClient> {
  const cluster = address.isCluster ? await openClient(address, {}) : undefined;

  @Module({
    imports: [RedisLockModule.forRoot({ redis: cluster ?? address.url, ...options })],
    providers: [Balances],
  })
  class BenchModule {}

  const app = await NestFactory.createApplicationContext(BenchModule, {
    logger: ['error', 'warn'],
  });
  const balances = app.get(Balances);
  return {
    withLock: (userId, work) => balances.update(userId, work),
    commandsSent,
    async close(): Promise<void> {
      await app.close();
      cluster?.disconnect();
    },
  };
}

export const connect: Connect = (address) => start(address, {});

export const connectConfirmed: Connect = (address) => start(address, { confirmReplicas: 1 });
