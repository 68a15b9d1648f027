import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import type { LockEngine } from '../lock/engine.js';
import type { HeldLock } from '../lock/holder/held-lock.js';
import { prototypesOf, providersOf, type ProviderWrapper } from './common/discovery.js';
import { LOCK_ENGINE } from './common/tokens.js';
import { lockedMethodsOf } from './decorator/locked-method.js';
import { leaderMethodsOf, type LeaderRegistry } from './leader/leader-methods.js';
import { prepareJobs } from './schedule/jobs.js';
import { scheduleOf } from './schedule/schedule.js';

type Candidate = Record<string | symbol, (lock: HeldLock) => Promise<unknown>>;

/** Checks the app's `@Leader`, `@OnOneInstance` and `@OncePerTick` methods at boot, and starts the elections. */
@Injectable()
export class Leaders implements LeaderRegistry, OnModuleInit, OnApplicationBootstrap {
  /** The objects with such methods, once the app has booted. One may be provided under several tokens. */
  private candidates: ReadonlySet<Candidate> | undefined;
  /**
   * The classes with `@Leader` that Nest has constructed. The boot fails if one is no provider or
   * controller.
   */
  private readonly constructed = new Set<{ readonly name: string }>();

  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ModuleRef) private readonly moduleRef: ModuleRef,
  ) {}

  onModuleInit(): void {
    const all = providersOf(this.modules);
    const providers = all.filter(({ instance }) => leaderMethodsOf(instance).size > 0);
    providers.forEach(checkProvider);
    prepareJobs(all.map(({ instance }) => instance as unknown));
    this.candidates = new Set(providers.map(({ instance }) => instance as Candidate));
    for (const { constructor } of this.candidates) this.constructed.delete(constructor);
    const [stray] = this.constructed;
    if (stray) throw neverStarted(stray.name, 'is neither a provider nor a controller');
  }

  /** Leaders start only here, when every provider has had its `onModuleInit`. */
  onApplicationBootstrap(): void {
    // The engine is not injected. That would be a cycle if the module's options depend on a
    // provider that has `@Leader`.
    const engine = this.moduleRef.get<LockEngine>(LOCK_ENGINE);
    const elections = [...(this.candidates ?? [])].flatMap((candidate) =>
      [...leaderMethodsOf(candidate)].flatMap(([method, { decorator, key, site }]) => {
        if (decorator === '@OncePerTick') return [];
        const election = engine.elections.shared(key);
        if (decorator === '@OnOneInstance') return election.addOnDemand(site);
        return election.addWork({ site, work: (lock) => candidate[method]?.(lock) });
      }),
    );
    for (const election of elections) election.start();
  }

  /** Catches the objects with `@Leader` that would never be started. */
  register({ constructor }: object): void {
    if (this.candidates)
      throw neverStarted(constructor.name, 'was made after the boot, as in a lazy module');
    this.constructed.add(constructor);
  }
}

function neverStarted(className: string, why: string): TypeError {
  return new TypeError(
    `${className} has @Leader, which would never start: it ${why}. ` +
      'Provide it in a module that the app imports, or use RedisLockService.lead().',
  );
}

function checkProvider(provider: ProviderWrapper): void {
  const instance = provider.instance as object;
  for (const [method, { decorator }] of leaderMethodsOf(instance)) {
    const where = `${decorator} on ${instance.constructor.name}.${String(method)}`;
    const isLeader = decorator === '@Leader';
    const schedule = scheduleOf(instance, method);
    if (isLeader && schedule) {
      throw new TypeError(
        `${where}: It has a schedule too, which would call it in every process. Use @OncePerTick or @OnOneInstance in place of @Leader.`,
      );
    }
    if (decorator === '@OnOneInstance' && schedule?.is === '@Timeout') {
      throw new TypeError(
        `${where}: Its @Timeout would never run in a rolling deploy, since the old version still leads when it fires. ` +
          'Use @WithLock in place of @OnOneInstance, and have the work skip what is done already.',
      );
    }
    if (isLeader && (provider.isTransient || !provider.isDependencyTreeStatic())) {
      throw new TypeError(
        `${where}: Its provider is transient or request-scoped, or depends on a request-scoped one. ` +
          'A leader runs from boot to shutdown, so it needs a singleton.',
      );
    }
    if (prototypesOf(instance).some((prototype) => lockedMethodsOf(prototype)?.has(method))) {
      throw new TypeError(
        `${where}: It has @WithLock too, whose keys it would ${isLeader ? 'keep for as long as it leads' : 'take in every process'}. ` +
          'Put @WithLock on the methods that it calls.',
      );
    }
  }
}
