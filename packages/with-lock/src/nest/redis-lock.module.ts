import type { DynamicModule, Provider } from '@nestjs/common';
import { ConfigurableModuleBuilder, Module } from '@nestjs/common';
import type { LockStore } from '../lock/store/admin.js';
import { RedisLockStore } from '../redis/redis-store.js';
import { logger } from './common/logger.js';
import { LOCK_OPTIONS, LOCK_STORE } from './common/tokens.js';
import { lockModule } from './lock.providers.js';
import { toStoreSettings } from './options/option-rules.js';
import type {
  ModuleOptions,
  RedisLockModuleAsyncOptions,
  RedisLockModuleOptions,
} from './options/options.js';

/** Makes the providers of the options. It is no base class, which would put its types in our API. */
const { ConfigurableModuleClass: OptionsModule } = new ConfigurableModuleBuilder({
  optionsInjectionToken: LOCK_OPTIONS,
})
  .setFactoryMethodName('createRedisLockOptions')
  .build();

const STORE: Provider = { provide: LOCK_STORE, inject: [LOCK_OPTIONS], useFactory: storeOf };

function storeOf(options: ModuleOptions): LockStore {
  const settings = toStoreSettings(options as RedisLockModuleOptions);
  const store = 'store' in options && options.store;
  if (!store) return new RedisLockStore(settings);
  if (settings.redis !== undefined)
    throw new TypeError("The lock options redis and store don't go together. Give one of them.");
  logger.warn(
    'The option store keeps locks in memory, so they reach no other process. Give redis wherever more than one runs.',
  );
  return store as LockStore;
}

/** It is global. Wherever it is imported, it starts first and shuts down last. */
@Module({})
export class RedisLockModule {
  static forRoot(options: ModuleOptions): DynamicModule {
    // A factory and not a value, so that Nest never serialises a client or a password.
    return RedisLockModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync(options: RedisLockModuleAsyncOptions): DynamicModule {
    const { useFactory, useClass, useExisting } = options;
    if ([useFactory, useClass, useExisting].filter(Boolean).length !== 1) {
      throw new TypeError(
        'RedisLockModule.forRootAsync takes one of useFactory, useClass and useExisting.',
      );
    }
    const { providers = [], imports } = OptionsModule.registerAsync(options);
    return lockModule(RedisLockModule, [...providers, STORE], imports);
  }
}
