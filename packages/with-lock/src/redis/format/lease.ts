import type { Share } from '../../lock/store/store.js';

/** All that Redis stores of a lease, and its `ttl`. */
export interface LeaseRecord {
  readonly key: string;
  readonly token: string;
  readonly ttl: number;
  /** Under a limit, its weight is the permits of all of its holders. */
  readonly share?: Share | undefined;
  /** The version of its permits. */
  readonly version?: number;
  /** The secret of a ticket, for which its release reserves the key. */
  readonly secret?: string | undefined;
}
