import { AsyncLocalStorage } from 'node:async_hooks';

/** What a call chain is inside of. Each kind has one owner, who alone knows its other fields. */
export interface Frame {
  readonly kind: 'holder' | 'scope' | 'handler' | 'probe';
  /** The next holder further out. */
  readonly enclosing: Frame | undefined;
  /** The scope that it is beneath, which may have closed since. */
  readonly scope: object | undefined;
}

// An app can load the ESM and the CommonJS build at once, and both must see the same chain.
const STORAGE = Symbol.for('nestjs-with-lock:context');
const shared = globalThis as { [STORAGE]?: AsyncLocalStorage<Frame> };

/** There is one for all purposes, because on Node 20 each storage taxes every promise. */
export const context: AsyncLocalStorage<Frame> = (shared[STORAGE] ??= new AsyncLocalStorage());
