import type { HolderInfo, LockInfo } from '../lock/store/admin.js';
import type { Finding } from './supervisor/inquiries.js';

/** A holder, with what it says of itself. What it has not said is `null`. */
export interface HolderReport extends HolderInfo {
  /**
   * - `working`: a call has the key.
   * - `ended`: its process answered, and has no call on the key any longer.
   * - `reserved`: only a `minHold` or a ticket keeps the key.
   * - `silent`: its process did not answer.
   * - `unasked`: it is another client, or Redis does not carry the question.
   */
  readonly status: 'working' | 'ended' | 'reserved' | 'silent' | 'unasked';
  readonly method: string | null;
  readonly heldFor: number | null;
  readonly waitingCalls: number | null;
}

export interface LockReport extends LockInfo {
  readonly holders: readonly HolderReport[];
}

export function holderReport(holder: HolderInfo, finding: Finding | 'reserved'): HolderReport {
  if (typeof finding === 'string')
    return { ...holder, status: finding, method: null, heldFor: null, waitingCalls: null };
  return { ...holder, status: finding.method === null ? 'ended' : 'working', ...finding };
}
