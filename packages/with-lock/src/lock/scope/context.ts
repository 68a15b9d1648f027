import { AsyncLocalStorage } from 'node:async_hooks';
import type { HeldLock } from '../holder/held-lock.js';
import { firstRunning, innermost, type Holder } from '../holder/holder.js';
import type { Scope } from './scope.js';

/** What some code runs beneath. It follows that code through `await`, timers and callbacks. */
export interface LockContext {
  /** What has set it. */
  readonly kind: 'holder' | 'scope' | 'handler' | 'probe';
  /** The innermost holder, which may have ended since. */
  readonly holder: Holder | undefined;
  /** The innermost scope, which may have closed since. */
  readonly scope: Scope | undefined;
}

// An app can load the ESM and the CommonJS build at once, and both must see the same context. A copy of
// another release must not, so the name changes whenever what is stored under it does.
const STORAGE = Symbol.for('nestjs-with-lock:context:0.4');
const shared = globalThis as { [STORAGE]?: AsyncLocalStorage<LockContext | undefined> };

/** There is one for all purposes, because on Node 20 each storage slows every promise. */
export const context: AsyncLocalStorage<LockContext | undefined> = (shared[STORAGE] ??=
  new AsyncLocalStorage());

/** The innermost holder of the code that runs now, though it may have ended. */
export function enclosingHolder(): Holder | undefined {
  return context.getStore()?.holder;
}

/** The innermost open scope that code in this context is part of. */
export function scopeIn(given: LockContext | undefined): Scope | undefined {
  return given?.scope?.innermostOpen();
}

/** Runs the work beneath the same holders as now, in that scope. */
export function runInScope<T>(scope: Scope | undefined, work: () => T): T {
  return context.run({ kind: 'scope', holder: enclosingHolder(), scope }, work);
}

/** The innermost call of this chain that was made by that decorator, if it still runs. */
export function runningHolderOf(declaration: object): Holder | undefined {
  const holder = innermost(enclosingHolder(), ({ site }) => site.declaration === declaration);
  return holder?.running ? holder : undefined;
}

/** The innermost running lock of this call chain. Throws outside one. */
export function currentLock(): HeldLock {
  const holder = firstRunning(enclosingHolder());
  if (holder) return holder;
  throw new Error(
    'currentLock() was called outside a lock. Call it while a @WithLock method or the work of withLock() runs.',
  );
}
