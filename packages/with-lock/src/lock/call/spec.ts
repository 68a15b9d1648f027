import type { LockBusyError, LockUnavailableError } from '../../common/errors.js';
import type { Holder } from '../holder/holder.js';
import type { WaitSignal } from '../support/cancellation.js';
import type { CallSite } from '../support/runtime.js';

export type Work = (lock: Holder) => unknown;

/** All that a caller gives the engine. */
export interface CallSpec {
  /** As written: valid, sorted and distinct. */
  readonly keys: readonly string[];
  readonly site: CallSite;
  readonly work: Work;
  /** The object whose method the work is. */
  readonly instance?: unknown;
  /** Gives the result when this call's own keys are busy. */
  readonly onBusy?: ((error: LockBusyError) => unknown) | undefined;
  /** Gives the result when this call's own lock is unavailable. */
  readonly onUnavailable?: ((error: LockUnavailableError) => unknown) | undefined;
  /** Gets a result that `site.refuseResult` would refuse. If it gives a promise, that is the rest of the work. */
  readonly takeOver?:
    ((result: unknown, holder: Holder) => Promise<unknown> | undefined) | undefined;
  /** Told once the call neither waits nor runs any longer, which is before it has its answer. */
  readonly onEnd?: () => void;
  /** Ends the wait. It has no say once the work runs. */
  readonly signal: WaitSignal | undefined;
  /** The secret of a ticket for these keys, to be swapped for them. */
  readonly secret?: string;
  /** Whether the ticket is good again if the work throws. */
  readonly spendsOnSuccess?: boolean;
}
