// What traced.main.cjs needs, which it can load only after its tracer.
export { NestFactory } from '@nestjs/core';
export { RedisLockModule, RedisLockService } from 'nestjs-with-lock';
export { fenced } from 'nestjs-with-lock/pg';
