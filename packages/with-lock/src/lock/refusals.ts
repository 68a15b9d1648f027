import type { LockError } from '../errors.js';
import {
  LockBusyError,
  LockCancelledError,
  LockLostError,
  LockUnavailableError,
} from '../errors.js';
import { quote, quoteKeys } from '../text.js';
import type { Obstacle } from './claim.js';
import type { Terms } from './runtime.js';

const DEFAULT_RETRY_AFTER = 1000;

/** The errors of a call whose work did not run. */
export class Refusals {
  constructor(
    private readonly keys: readonly string[],
    private readonly terms: Terms,
  ) {}

  /** @param ownCaller The enclosing call that held the key, if one did. */
  blocked(key: string, obstacle: Obstacle, ownCaller: string | undefined): LockError {
    switch (obstacle.kind) {
      case 'busy': {
        const why = `${quote(key)} was held by someone else for the whole wait of ${this.terms.wait} ms.`;
        const hint = ownCaller === undefined ? '' : ` ${this.behindOwnCaller(ownCaller)}`;
        return this.busy(why + hint, obstacle.freeAt);
      }
      case 'full':
        return this.busy(`${quote(key)} has maxWaiters waiters in this process already.`);
      case 'failed':
        return this.unavailable(obstacle.cause);
      case 'lost':
        return new LockLostError(
          this.facts(`its enclosing call lost ${quote(key)}, because ${obstacle.reason}.`),
        );
    }
  }

  unavailable(cause: Error): LockError {
    return new LockUnavailableError({ ...this.facts(cause.message), cause });
  }

  cancelled(why: string, cause?: unknown): LockError {
    return new LockCancelledError({ ...this.facts(why), cause });
  }

  behindOwnCaller(ownCaller: string): string {
    return (
      `${this.terms.site.caller} is waiting behind its own caller, ${ownCaller}. ` +
      `If ${ownCaller} awaits that call, give it the option { reentrant: true }.`
    );
  }

  private busy(why: string, freeAt?: number): LockError {
    const retryAfter =
      freeAt === undefined
        ? this.terms.minHold || DEFAULT_RETRY_AFTER
        : Math.max(Math.floor(freeAt - performance.now()), 1);
    return new LockBusyError({ ...this.facts(why), retryAfter });
  }

  private facts(why: string): { keys: readonly string[]; detail: string } {
    const { keys } = this;
    return { keys, detail: `${this.terms.site.caller} did not get ${quoteKeys(keys)}: ${why}` };
  }
}
