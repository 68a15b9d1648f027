import { Global, Module, type DynamicModule, type Provider } from '@nestjs/common';
import { LOCK_OPTIONS, LOCK_STORE } from '../nest/common/tokens.js';
import { lockMetadata } from '../nest/lock.providers.js';
import type { RedisLockModuleOptions } from '../nest/options/options.js';
import { MemoryLockStore } from './memory-lock-store.js';

export interface RedisLockTestingOptions extends Partial<RedisLockModuleOptions> {
  /** Give two apps one store to have them contend. By default each app gets its own. */
  store?: MemoryLockStore;
}

/** Stands in for `RedisLockModule` in a testing module. It opens no connection. */
@Global()
@Module(lockMetadata(providersOf({})))
export class RedisLockTestingModule {
  /** Needed only to give options or a store. They replace the providers above. */
  static forRoot(options: RedisLockTestingOptions = {}): DynamicModule {
    return { module: RedisLockTestingModule, providers: providersOf(options) };
  }
}

function providersOf(options: RedisLockTestingOptions): Provider[] {
  return [
    { provide: LOCK_OPTIONS, useFactory: () => options },
    { provide: LOCK_STORE, useFactory: () => options.store ?? new MemoryLockStore() },
  ];
}
