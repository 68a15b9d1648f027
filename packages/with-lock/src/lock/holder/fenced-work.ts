import { commonSpelling } from '../../keys/spellings.js';
import type { KeyLock } from '../key/key-lock.js';
import { CallbackAlarm } from '../support/alarms.js';
import { HeldKey, type Owner } from './held-key.js';

/** The keys of a holder whose work makes queries through the fence, and a count of its pending queries. */
export class FencedWork {
  readonly keys: readonly HeldKey[];
  private pendingQueries = 0;
  private onAllDone: (() => void) | undefined = undefined;

  constructor(
    keyLocks: readonly KeyLock[],
    private readonly owner: Owner,
  ) {
    // One row for each key is enough: whoever holds any spelling of a key holds its common one too.
    this.keys = keyLocks.flatMap((one) =>
      one.state.is === 'held' && commonSpelling(one.key) === one.key
        ? new HeldKey(one, one.state, owner)
        : [],
    );
  }

  queryStarted(): void {
    this.pendingQueries++;
  }

  queryDone(): void {
    if (--this.pendingQueries === 0) this.onAllDone?.();
  }

  /**
   * Resolves once no query is pending, or after `storeTimeout`. The holder keeps its keys until
   * then. Otherwise a write that the work did not await would race with the next holder, and might
   * be refused.
   */
  whenQueriesDone(now: number): Promise<void> | undefined {
    if (this.pendingQueries === 0) return undefined;
    const { alarms, settings } = this.owner.runtime;
    return new Promise((resolve) => {
      const limit = new CallbackAlarm(resolve);
      alarms.set(limit, now + settings.storeTimeout);
      this.onAllDone = () => resolve(alarms.clear(limit));
    });
  }
}
