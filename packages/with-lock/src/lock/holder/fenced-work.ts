import { commonSpelling } from '../../keys/spellings.js';
import type { KeyLock } from '../key/key-lock.js';
import { CallbackAlarm } from '../support/alarms.js';
import { HeldKey, type Owner } from './held-key.js';

/** The keys of a holder whose work makes statements through the fence, and how many of those are on their way. */
export class FencedWork {
  readonly keys: readonly HeldKey[];
  private underWay = 0;
  private onArrived: (() => void) | undefined = undefined;

  constructor(
    keyLocks: readonly KeyLock[],
    private readonly owner: Owner,
  ) {
    // Whoever holds any spelling of a key holds its common one too.
    this.keys = keyLocks.flatMap((one) =>
      one.state.is === 'held' && commonSpelling(one.key) === one.key
        ? new HeldKey(one, one.state, owner)
        : [],
    );
  }

  statementMade(): void {
    this.underWay++;
  }

  statementArrived(): void {
    if (--this.underWay === 0) this.onArrived?.();
  }

  /**
   * What the keys must be kept for when the work ends, for `storeTimeout` at most. A write that the work
   * did not await would race with the next holder, and be refused by chance.
   */
  arrivals(now: number): Promise<void> | undefined {
    if (this.underWay === 0) return undefined;
    const { alarms, settings } = this.owner.runtime;
    return new Promise((resolve) => {
      const limit = new CallbackAlarm(resolve);
      alarms.set(limit, now + settings.storeTimeout);
      this.onArrived = () => resolve(alarms.clear(limit));
    });
  }
}
