import type { Held } from '../queue/claim.js';
import { LEASE_GONE, type Lease } from '../queue/lease.js';
import type { GuardedKey, Pass } from './guard.js';

/** What a guard may know of one key of a pass, and do with it. */
export class HeldKey implements GuardedKey {
  readonly name: string;
  readonly fence: number;
  readonly lease: Lease;

  constructor(
    readonly key: string,
    held: Held,
    private readonly pass: Pass,
    namespace = '',
  ) {
    this.name = namespace + key;
    this.fence = held.fence;
    this.lease = held.lease;
  }

  isStillHeld(): Promise<boolean> {
    const { lease } = this;
    const now = performance.now();
    if (this.pass.state === 'over' || lease.lossAt(now) !== undefined || !lease.isHeld)
      return Promise.resolve(false);
    return new Promise((resolve, reject) => {
      lease.verify(now, (answer) => {
        if (answer.kind === 'failed') return reject(answer.cause);
        if (answer.kind === 'gone') this.lose(LEASE_GONE);
        resolve(answer.kind === 'renewed');
      });
    });
  }

  lose(reason: string): void {
    // By then the lease may serve the next holder of this process.
    if (this.pass.state !== 'over') this.lease.lose(reason);
  }
}
