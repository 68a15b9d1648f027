import type { LockEngine } from '../lock/engine.js';
import { ENGINE_LINK } from './tokens.js';

/**
 * How an annotated object finds its own app's engine. It depends on nothing, so a provider that
 * the module's options depend on can have locked methods too.
 */
export class EngineLink {
  engine: LockEngine | undefined;
  readonly connected: Promise<LockEngine>;
  private announce: ((engine: LockEngine) => void) | undefined;

  constructor() {
    this.connected = new Promise((resolve) => (this.announce = resolve));
  }

  connect(engine: LockEngine): this {
    this.engine = engine;
    this.announce?.(engine);
    return this;
  }

  bind<T extends object>(instance: T): T {
    (instance as Linked)[ENGINE_LINK] = this;
    return instance;
  }
}

export interface Linked {
  [ENGINE_LINK]?: EngineLink;
}
