import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { describeError } from '../../text.js';
import { providersOf, withFields } from '../discovery.js';
import { logger } from '../logger.js';
import type { Adapter } from './adapter.js';
import { ADAPTERS } from './adapters/index.js';
import { wrapMethod } from './wrap.js';

/**
 * Makes each transaction of the libraries that the app provides a scope, so that the locks taken in
 * it last until its commit. An app without them is untouched.
 */
@Injectable()
export class TransactionScopes implements OnModuleInit, OnApplicationBootstrap {
  private readonly covered = new Set<Adapter<unknown>>();
  /** Why an adapter did not fit a client of its library. */
  private readonly misfits = new Map<Adapter<unknown>, unknown>();

  constructor(@Inject(ModulesContainer) private readonly modules: ModulesContainer) {
    // As each provider is made, since a testing module is often used without `init()`.
    this.coverAll();
    for (const provider of providersOf(modules))
      void provider.settlementSignal?.asPromise().then(() => this.cover([provider.instance]));
  }

  onModuleInit(): void {
    this.coverAll();
  }

  /** Once more, for a client that a provider has made in its own `onModuleInit`. */
  onApplicationBootstrap(): void {
    this.coverAll();
    for (const [adapter, error] of this.misfits) {
      if (this.covered.has(adapter)) continue;
      logger.warn(
        `This version of ${adapter.library} is not known (${describeError(error)}), so a lock ends before the commit of a transaction around it. ` +
          'Put such transactions in locks.scope(), or update nestjs-with-lock.',
      );
    }
  }

  private coverAll(): void {
    this.cover(providersOf(this.modules).map(({ instance }) => instance as unknown));
    for (const adapter of ADAPTERS) {
      for (const runner of adapter.loadedRunners?.() ?? [])
        this.attempt(adapter, () => wrapMethod(adapter, runner));
    }
  }

  private cover(instances: readonly unknown[]): void {
    for (const value of new Set(instances.flatMap(withFields))) {
      const adapter = ADAPTERS.find((one) => isClientOf(one, value));
      if (!adapter) continue;
      this.attempt(adapter, () => {
        adapter.prepare?.(value);
        wrapMethod(adapter, adapter.runnerOf(value), value);
      });
    }
  }

  private attempt(adapter: Adapter<unknown>, wrap: () => void): void {
    try {
      wrap();
      this.covered.add(adapter);
    } catch (error) {
      this.misfits.set(adapter, error);
    }
  }
}

/** A provider can be any Proxy, which may throw when it is looked at. */
function isClientOf(adapter: Adapter<unknown>, value: object): boolean {
  try {
    return adapter.isClient(value as Record<PropertyKey, unknown>);
  } catch {
    return false;
  }
}
