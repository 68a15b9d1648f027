import type { DynamicModule, ModuleMetadata, Provider, Type } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { LockEngine } from '../lock/engine.js';
import type { LockStore } from '../lock/store/admin.js';
import { logger } from './common/logger.js';
import { ENGINE_LINK, LEADERS, LOCK_ENGINE, LOCK_OPTIONS, LOCK_STORE } from './common/tokens.js';
import { EngineLink } from './decorator/engine-link.js';
import { LockExplorer } from './decorator/lock.explorer.js';
import { putLocksOutermost } from './decorator/locked-method.js';
import { Leaders } from './leaders.js';
import { LockLifecycle } from './lock.lifecycle.js';
import { toSettings } from './options/option-rules.js';
import type { RedisLockModuleOptions } from './options/options.js';
import { RedisLockService } from './redis-lock.service.js';
import { Databases } from './transactions/databases.js';

const LINK: Provider = {
  provide: ENGINE_LINK,
  inject: [ModulesContainer],
  useFactory: (modules: ModulesContainer): EngineLink => {
    refuseSecondImport(modules);
    // This runs before any provider with locked methods is constructed, and before Nest reads
    // routes and jobs.
    putLocksOutermost();
    return new EngineLink();
  },
};

const ENGINE: Provider = {
  provide: LOCK_ENGINE,
  inject: [LOCK_STORE, LOCK_OPTIONS, ENGINE_LINK],
  useFactory: (store: LockStore, options: RedisLockModuleOptions, link: EngineLink): LockEngine => {
    const engine = new LockEngine(store, toSettings(options), logger);
    link.connect(engine);
    return engine;
  },
};

/** All of the module but `LOCK_OPTIONS` and `LOCK_STORE`, which the given providers must bring. */
export function lockMetadata(
  providers: Provider[],
  imports?: ModuleMetadata['imports'],
): ModuleMetadata {
  return {
    imports,
    providers: [
      ...providers,
      LINK,
      ENGINE,
      LockExplorer,
      LockLifecycle,
      Databases,
      { provide: LEADERS, useClass: Leaders },
      RedisLockService,
    ],
    exports: [RedisLockService, ENGINE_LINK, LEADERS, LOCK_ENGINE, LOCK_STORE],
  };
}

export function lockModule(
  module: Type,
  providers: Provider[],
  imports?: ModuleMetadata['imports'],
): DynamicModule {
  return { module, global: true, ...lockMetadata(providers, imports) };
}

/** With two engines, a class would get either by chance, and their locks might not exclude each other. */
function refuseSecondImport(modules: ModulesContainer): void {
  const imports = [...modules.values()].filter((module) => module.hasProvider(ENGINE_LINK));
  if (imports.length < 2) return;
  throw new Error(
    `The app sets up its locks ${imports.length} times: ${imports.map(({ name }) => name).join(', ')}. ` +
      'The module is global, so call forRoot() or forRootAsync() once, in the root module. ' +
      'To test an app that has it already, override LOCK_STORE.',
  );
}
