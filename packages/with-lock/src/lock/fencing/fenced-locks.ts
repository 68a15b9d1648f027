import type { LockLostError } from '../../common/errors.js';
import type { FencedWork } from '../holder/fenced-work.js';
import { isFenced, type HeldKey } from '../holder/held-key.js';
import { context, scopeIn, type LockContext } from '../scope/context.js';

/** The fenced locks that some code is beneath. A key may stand in both lists. */
export interface FencedLocks {
  /** Those whose work runs, innermost first. */
  readonly running: readonly FencedWork[];
  /** The keys that open scopes keep. There may be thousands, so these are the scopes' own lists, which only grow. */
  readonly kept: readonly (readonly HeldKey[])[];
  /** One that was lost, and whose work has ended. */
  readonly lost: { lostError(): LockLostError } | undefined;
}

/**
 * The fenced locks that code in this context is beneath.
 *
 * A holder may leave code running, such as a timer. If the holder ended well, that code is beneath
 * no lock. If it lost its lock, the code's writes are refused for one more `ttl`, unless it has
 * taken a new lock since. They are not refused for ever, since the code may be the loop of a queue
 * that serves all callers.
 */
export function fencedLocksIn(given: LockContext | undefined): FencedLocks | undefined {
  const running: FencedWork[] = [];
  let lost: FencedLocks['lost'];
  let innerSince = -Infinity;
  for (let holder = given?.holder; holder; holder = holder.enclosing) {
    const { ttl, workEndedAt } = holder;
    const isLeftOver = holder.lossReason !== undefined && innerSince <= workEndedAt;
    innerSince = holder.since;
    if (!isFenced(holder)) continue;
    if (holder.running) running.push(holder.fencedWork());
    else if (isLeftOver && performance.now() < workEndedAt + ttl) lost ??= holder;
  }
  const kept = scopeIn(given)?.fencedKeys() ?? [];
  return lost || running.length + kept.length > 0 ? { running, kept, lost } : undefined;
}

export function isBeneathFencedLock(given: LockContext | undefined): boolean {
  return fencedLocksIn(given) !== undefined;
}

/** Whether the code that runs now must not read from a replica. */
export function needsFreshReads(): boolean {
  const given = context.getStore();
  return given !== undefined && isBeneathFencedLock(given);
}
