// Closes an app that has a waiter and, if Redis allows, a holder. It never calls process.exit().
import { once } from 'node:events';
import { NestFactory } from '@nestjs/core';
import { RedisLockModule, RedisLockService } from 'nestjs-with-lock';

const root = RedisLockModule.forRoot({
  redis: process.env.REDIS_URL!,
  ttl: 600_000,
  wait: Infinity,
  redisTimeout: Number(process.env.REDIS_TIMEOUT),
  shutdownTimeout: 50,
});
const app = await NestFactory.createApplicationContext(root, { logger: false });
const locks = app.get(RedisLockService);
const key = `job:${process.pid}`;
await locks
  .withLock(`${key}:done`, () => undefined, { wait: 0, minHold: 600_000 })
  .catch(() => undefined);
await locks.tryAcquire(key).catch(() => undefined);
const waiter = locks.acquire(key).catch((error) => error.code);

console.log('ready');
await once(process.stdin.resume(), 'end');
await app.close();
console.log(`closed ${await waiter}`);
