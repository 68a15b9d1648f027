import type {
  BeforeApplicationShutdown,
  OnApplicationShutdown,
  OnModuleInit,
} from '@nestjs/common';
import { Inject, Injectable } from '@nestjs/common';
import type { LockEngine } from '../lock/engine.js';
import { LOCK_ENGINE } from './tokens.js';

/** Ties the engine's life to the app's. */
@Injectable()
export class LockLifecycle
  implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown
{
  constructor(@Inject(LOCK_ENGINE) private readonly engine: LockEngine) {}

  /** An unreachable or a weakened Redis is in the log before the app serves. */
  onModuleInit(): Promise<void> {
    return this.engine.runtime.store.opened;
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.engine.drain();
  }

  onApplicationShutdown(): Promise<void> {
    return this.engine.close();
  }
}
