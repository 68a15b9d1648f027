import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { providersOf, withFields, type ProviderWrapper } from '../common/discovery.js';
import { LOCK_OPTIONS } from '../common/tokens.js';
import { wrapsLibraries } from '../options/option-rules.js';
import type { RedisLockModuleOptions } from '../options/options.js';
import { ADAPTERS } from './adapters/index.js';
import { cover, coverLoaded } from './cover.js';
import type { Adapter } from './hooks/adapter.js';
import { reportOn, reportOnLate, type FoundClient } from './report.js';

/** Finds the app's ORM clients, has them covered, and reports on them. An app without any is untouched. */
@Injectable()
export class Databases implements OnModuleInit, OnApplicationBootstrap {
  private readonly wraps: boolean;
  /** The clients that are found before the boot ends. Later ones are not kept, since they may be many. */
  private clients: Map<object, FoundClient> | undefined = new Map();
  /** The libraries of which a client was bound after the boot. */
  private readonly boundLate = new Set<Adapter<unknown>>();

  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(LOCK_OPTIONS) options: RedisLockModuleOptions,
  ) {
    this.wraps = wrapsLibraries(options);
    // Cover each provider as soon as it is made, since a testing module is often used without `init()`.
    this.findAll();
    for (const provider of providersOf(modules))
      void provider.settlementSignal?.asPromise().then(() => this.findIn(provider));
  }

  onModuleInit(): void {
    this.findAll();
  }

  /** It looks once more, for a client that a provider has made in its own `onModuleInit`. */
  onApplicationBootstrap(): Promise<void> {
    const loaded = this.findAll();
    const clients = [...(this.clients?.values() ?? [])];
    this.clients = undefined;
    return reportOn(clients, loaded, this.wraps);
  }

  /** Does nothing with an object that is no client. */
  bind(value: object): void {
    const found = this.find(value, 'bound');
    if (!found?.adapter.runTransaction || this.clients || this.boundLate.has(found.adapter)) return;
    this.boundLate.add(found.adapter);
    void reportOnLate(found);
  }

  /** Gives the libraries whose other clients are covered when they are first used. */
  private findAll(): Adapter<unknown>[] {
    for (const provider of providersOf(this.modules)) this.findIn(provider);
    return this.wraps ? coverLoaded() : [];
  }

  private findIn({ instance, name }: ProviderWrapper): void {
    for (const value of withFields(instance))
      this.find(value, value === instance ? String(name) : `in ${String(name)}`);
  }

  private find(value: object, foundAt: string): FoundClient | undefined {
    const match = recognise(value);
    if (!match) return undefined;
    const { adapter, client } = match;
    // This is done even with `transactions: false`, since the fence would be wrong without it.
    adapter.keepContexts?.(client);
    const found = { adapter, client, foundAt, isWrapped: this.wraps && cover(adapter, client) };
    // For the log, prefer the provider that is the client to one that only has it in a field.
    if (this.clients?.get(client)?.foundAt.startsWith('in ') !== false)
      this.clients?.set(client, found);
    return found;
  }
}

function recognise(value: object): Pick<FoundClient, 'adapter' | 'client'> | undefined {
  for (const adapter of ADAPTERS) {
    try {
      if (!adapter.isClient(value as Record<PropertyKey, unknown>)) continue;
      return { adapter, client: adapter.clientBehind?.(value as never) ?? value };
    } catch {
      // A provider can be any Proxy, which may throw when it is looked at.
    }
  }
  return undefined;
}
