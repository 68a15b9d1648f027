import type {
  BeforeApplicationShutdown,
  OnApplicationShutdown,
  OnModuleDestroy,
  OnModuleInit,
} from '@nestjs/common';
import { Inject, Injectable } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { LockEngine } from '../lock/engine.js';
import { keepPrismaContexts } from './prisma-contexts.js';
import { LOCK_ENGINE } from './tokens.js';

/** Ties the engine's life to the app's. */
@Injectable()
export class LockLifecycle
  implements OnModuleInit, OnModuleDestroy, BeforeApplicationShutdown, OnApplicationShutdown
{
  constructor(
    @Inject(LOCK_ENGINE) private readonly engine: LockEngine,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {
    startFirstAndStopLast(modules);
    keepPrismaContexts(modules);
  }

  /** The boot waits for a first answer, so that what is wrong with Redis is logged before it ends. */
  onModuleInit(): Promise<void> {
    keepPrismaContexts(this.modules);
    return this.engine.runtime.store.opened;
  }

  /** So that another process leads without waiting for the app's later hooks. */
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
 * Nest calls the hooks of modules by their `distance`, and among global modules by the order of their
 * imports. BullMQ's is global: if it stopped after ours, its last jobs would find the locks closed.
 */
function startFirstAndStopLast(modules: ModulesContainer): void {
  for (const module of modules.values()) {
    if (module.hasProvider(LockLifecycle)) module.distance = Infinity;
  }
}
