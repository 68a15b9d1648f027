import type { HeldLock } from '../held-lock.js';
import { context, type Frame } from './context.js';
import { firstRunning, innermost, type Holder } from './holder.js';

/** The innermost holder of this call chain, though it may have ended. */
export function enclosingHolder(): Holder | undefined {
  return holderIn(context.getStore());
}

export function holderIn(frame: Frame | undefined): Holder | undefined {
  return frame?.kind === 'holder' ? (frame as Holder) : (frame?.enclosing as Holder | undefined);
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
