import { Problem } from '../client/problems.js';
import type { Confirmed, Server } from './server.js';

/**
 * How long a replaced primary may go on granting leases that count. Its voters may hear of the
 * failover a second late, and their last proof is then good for `PROOF_LIFETIME` more.
 */
export const OVERLAP = 1500;
const PROOF_LIFETIME = 500;

/** Those who would know if a server had been replaced: the Sentinels, or a Cluster's other primaries. */
export interface Voters {
  /** When enough of them last named the server as a primary, counted from when they were asked. */
  namedAt(server: Server): number;
  poll(): void;
}

/** A grant or a renewal that waits for a proof. */
interface Pending {
  readonly server: Server;
  readonly since: number;
  readonly confirmed: Confirmed;
  readonly timer: NodeJS.Timeout;
}

/** How many voters make a proof. Any majority, which a failover needs, includes one of them. */
export function enoughOf(voters: number): number {
  return Math.ceil(voters / 2);
}

/** The `count`th latest of the times. So at least `count` of them are that recent. */
export function reachedBy(count: number, times: number[]): number {
  return count <= 0 ? Infinity : (times.sort((one, other) => other - one)[count - 1] ?? -Infinity);
}

/**
 * Proves that a server is still the primary. A replaced primary goes on answering the clients that
 * reach it, so a grant or a renewal counts only with a recent proof. The voters are polled in the
 * background, so a call seldom has to wait for one.
 */
export class PrimaryProof {
  private readonly waiting = new Set<Pending>();

  constructor(
    private readonly voters: Voters,
    private readonly timeout: number,
  ) {}

  isFresh(server: Server, at = performance.now()): boolean {
    return at - this.voters.namedAt(server) <= PROOF_LIFETIME;
  }

  /** To be called once the server has answered. */
  require(server: Server, confirmed: Confirmed): void {
    const since = performance.now();
    if (this.isFresh(server, since)) return confirmed(undefined);
    const giveUp = (): void => this.end(pending, new Problem('unproven', UNPROVEN));
    // `setImmediate` first lets in the answers that came while this process was blocked.
    const timer = setTimeout(() => setImmediate(giveUp), this.timeout).unref();
    const pending = { server, since, confirmed, timer };
    if (this.waiting.add(pending).size === 1) this.voters.poll();
  }

  /** To be called when a voter has answered. */
  review(): void {
    for (const pending of this.waiting)
      if (this.isFresh(pending.server, pending.since)) this.end(pending, undefined);
  }

  private end(pending: Pending, failure: Error | undefined): void {
    clearTimeout(pending.timer);
    if (this.waiting.delete(pending)) pending.confirmed(failure);
  }
}

export const UNPROVEN =
  'Too few Sentinels or Cluster nodes confirm that this Redis is still the primary';
