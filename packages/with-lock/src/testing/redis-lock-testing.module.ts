import type { DynamicModule } from '@nestjs/common';
import { Module } from '@nestjs/common';
import { lockModule } from '../nest/lock.providers.js';
import type { RedisLockModuleOptions } from '../nest/options.js';
import { LOCK_OPTIONS, LOCK_STORE } from '../nest/tokens.js';
import { MemoryLockStore } from './memory-lock-store.js';

export interface RedisLockTestingOptions extends Partial<RedisLockModuleOptions> {
  /** Give two apps one store to have them contend. By default each app gets its own. */
  store?: MemoryLockStore;
}

/** Stands in for `RedisLockModule` in a testing module. It opens no connection. */
@Module({})
export class RedisLockTestingModule {
  static forRoot({ store, ...options }: RedisLockTestingOptions = {}): DynamicModule {
    return lockModule(RedisLockTestingModule, [
      { provide: LOCK_OPTIONS, useFactory: () => options },
      { provide: LOCK_STORE, useFactory: () => store ?? new MemoryLockStore() },
    ]);
  }
}
