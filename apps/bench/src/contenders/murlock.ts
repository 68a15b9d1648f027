import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { requirePeer } from '../repository.js';
import { DEFAULT_RETRY_INTERVAL, TTL, type Connect, type Work } from './contender.js';

const { MurLock, MurLockModule } = requirePeer('murlock') as typeof import('murlock');

@Injectable()
class Balances {
  @MurLock(TTL, 'userId')
  update(userId: string, work: Work): Promise<void> {
    return work();
  }
}

/** murlock brings its own client, node-redis, which always pipelines the commands of one tick. */
export const connect: Connect = async ({ url }, setting) => {
  @Module({
    imports: [
      MurLockModule.forRoot({
        redisOptions: { url },
        blocking: true, // Retries for ever at a fixed interval, and ignores maxAttempts.
        wait: setting.retryInterval ?? DEFAULT_RETRY_INTERVAL,
        maxAttempts: 1,
        logLevel: 'error', // Its quietest level: 'none' passes every line to the logger.
      }),
    ],
    providers: [Balances],
  })
  class BenchModule {}

  const app = await NestFactory.createApplicationContext(BenchModule, { logger: ['error'] });
  const balances = app.get(Balances);
  return {
    withLock: (userId, work) => balances.update(userId, work),
    close: () => app.close(),
  };
};
