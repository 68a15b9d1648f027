import { Global, Module } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { WritesInterceptor } from './writes.interceptor.js';
import { Writes } from './writes.js';

@Global()
@Module({
  providers: [Writes, { provide: APP_INTERCEPTOR, useClass: WritesInterceptor }],
  exports: [Writes],
})
export class WritesModule {}
