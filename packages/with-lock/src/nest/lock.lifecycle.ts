import type {
  BeforeApplicationShutdown,
  OnApplicationShutdown,
  OnModuleDestroy,
  OnModuleInit,
} from '@nestjs/common';
import { Inject, Injectable } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { LockEngine } from '../lock/engine.js';
import { LOCK_ENGINE } from './common/tokens.js';

/** Ties the engine's life to the app's. */
@Injectable()
export class LockLifecycle
  implements OnModuleInit, OnModuleDestroy, BeforeApplicationShutdown, OnApplicationShutdown
{
  constructor(
    @Inject(LOCK_ENGINE) private readonly engine: LockEngine,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    startFirstAndStopLast(modules);
  }

  /** The boot waits for Redis's first answer, so that a problem with it is in the boot log. */
  onModuleInit(): Promise<void> {
    return this.engine.runtime.store.opened;
  }

  /** Stops leading first, so that another process can lead without waiting for this app's later hooks. */
  onModuleDestroy(): void {
    this.engine.elections.stopAll();
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.engine.drain();
  }

  onApplicationShutdown(): Promise<void> {
    return this.engine.close();
  }
}

/**
 * Has Nest start our module first and stop it last. Nest orders modules by `distance`, and global
 * ones by the order of their imports. BullMQ's is global too: if it stopped after ours, its last
 * jobs would find the locks closed.
 */
function startFirstAndStopLast(modules: ModulesContainer): void {
  for (const module of modules.values()) {
    if (module.hasProvider(LockLifecycle)) module.distance = Infinity;
  }
}
