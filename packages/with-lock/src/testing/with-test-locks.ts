import { LockEngine } from '../lock/engine.js';
import { logger } from '../nest/common/logger.js';
import { EngineLink } from '../nest/decorator/engine-link.js';
import { toSettings } from '../nest/options/option-rules.js';
import { MemoryLockStore } from './memory-lock-store.js';

/** Objects that share a store act as parts of one app, so `reentrant` works between them. */
const links = new WeakMap<MemoryLockStore, EngineLink>();

/** Makes `@WithLock` work on an object made with `new`, with the default options and no Nest app. */
export function withTestLocks<T extends object>(
  instance: T,
  store: MemoryLockStore = new MemoryLockStore(),
): T {
  const link = links.get(store) ?? linkTo(store);
  links.set(store, link);
  return link.bind(instance);
}

function linkTo(store: MemoryLockStore): EngineLink {
  const engine = new LockEngine(store, toSettings({}), logger);
  engine.elections.leadOnlyDuringRuns();
  return new EngineLink().connect(engine);
}
