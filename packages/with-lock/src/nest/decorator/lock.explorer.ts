import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { prototypesOf, providersOf } from '../common/discovery.js';
import { logger } from '../common/logger.js';
import { ENGINE_LINK } from '../common/tokens.js';
import type { EngineLink } from './engine-link.js';
import { lockedMethodsOf } from './locked-method.js';

/** At boot, links the objects that have locked methods, and warns of overrides that have no lock. */
@Injectable()
export class LockExplorer implements OnModuleInit {
  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ENGINE_LINK) private readonly link: EngineLink,
  ) {}

  onModuleInit(): void {
    const warnings = new Set<string>();
    for (const { instance } of providersOf(this.modules)) {
      const prototypes = prototypesOf(instance);
      if (!prototypes.some(lockedMethodsOf)) continue;
      // Nest injects no property into what a factory or a value provider gives.
      this.link.bind(instance as object);
      for (const warning of unlockedOverrides(prototypes)) warnings.add(warning);
    }
    for (const warning of warnings) logger.warn(warning);
  }
}

function unlockedOverrides(prototypes: readonly object[]): string[] {
  return prototypes.flatMap((base) =>
    [...(lockedMethodsOf(base)?.keys() ?? [])].flatMap((name) => {
      const owner = prototypes.find((prototype) => Object.hasOwn(prototype, name));
      if (!owner || lockedMethodsOf(owner)?.has(name)) return [];
      const method = String(name);
      return (
        `${owner.constructor.name}.${method} overrides ${base.constructor.name}.${method} without @WithLock. ` +
        `Only its call of super.${method}() runs under the lock.`
      );
    }),
  );
}
