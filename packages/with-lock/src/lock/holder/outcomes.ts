import { LockUnavailableError } from '../../common/errors.js';
import { quoteKeys } from '../../common/text.js';
import type { CallSite } from '../support/runtime.js';
import type { Holder } from './holder.js';

// What the caller gets from a call whose work has run.

/** How the work ended. */
export type Outcome = PromiseSettledResult<unknown>;

export function outcomeOf(value: unknown, site: CallSite): Outcome {
  try {
    const reason = site.refuseResult?.(value);
    if (reason) return { status: 'rejected', reason };
  } catch {
    // A result that can't even be looked at is not of the kind that must be refused.
  }
  return { status: 'fulfilled', value };
}

/**
 * The result, or a rejected promise.
 *
 * @param cause Why the store has not confirmed the ticket that the keys were reserved for, if so.
 */
export function answerAfter(outcome: Outcome, holder: Holder, cause: Error | undefined): unknown {
  if (holder.lossReason !== undefined && holder.site.onLost !== 'return') {
    return Promise.reject(holder.lostError(outcome));
  }
  if (cause) {
    const detail = `${quoteKeys(holder.keys)} may not have been detached: ${cause.message}`;
    return Promise.reject(new LockUnavailableError({ keys: holder.keys, detail, cause }));
  }
  return outcome.status === 'fulfilled' ? outcome.value : Promise.reject(outcome.reason);
}
