import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { RedisLockModule } from 'nestjs-with-lock';
import { Pool } from 'pg';
import { CacheController } from './cache.controller.js';
import { FreezingController } from './freezing.controller.js';
import { UnlockedController } from './unlocked.controller.js';

const redis = new Redis(process.env.REDIS_URL!);

/** The routes that only the demo has. It runs as a process of its own, beside the points service. */
@Module({
  imports: [RedisLockModule.forRoot({ redis })],
  controllers: [CacheController, FreezingController, UnlockedController],
  providers: [
    { provide: Redis, useValue: redis },
    { provide: Pool, useValue: new Pool({ connectionString: process.env.DATABASE_URL }) },
  ],
})
class SidecarModule {}

const app = await NestFactory.create(SidecarModule);
await app.listen(0, '127.0.0.1');
console.log(`listening on ${await app.getUrl()}`);
