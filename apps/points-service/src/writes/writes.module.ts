import { Global, Module } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { FenceRefusals } from './fence-refusals.js';
import { IdempotencyInterceptor } from './idempotency.interceptor.js';
import { LostLockInterceptor } from './lost-lock.interceptor.js';
import { Writes } from './writes.js';

@Global()
@Module({
  providers: [
    Writes,
    FenceRefusals,
    // In this order, so that a refusal is taken out of a lost lock before its receipt is kept.
    { provide: APP_INTERCEPTOR, useClass: IdempotencyInterceptor },
    { provide: APP_INTERCEPTOR, useClass: LostLockInterceptor },
  ],
  exports: [Writes, FenceRefusals],
})
export class WritesModule {}
