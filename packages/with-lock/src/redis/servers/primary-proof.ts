import { Problem } from '../client/problems.js';
import type { Confirmed, Server } from './server.js';

/**
 * How long a replaced primary may go on granting leases that count: a proof that it is the primary is
 * good for `PROOF_LIFETIME`, and those who give it may hear of a failover a second late.
 */
export const OVERLAP = 1500;
const PROOF_LIFETIME = 500;

/** Those who would know if a server had been replaced: the Sentinels, or a Cluster's other primaries. */
export interface Voters {
  /** The time of the latest question to which enough of them answered that the server is a primary. */
  namedAt(server: Server): number;
  /** Asks them all again. */
  poll(): void;
}

interface Doubt {
  readonly server: Server;
  readonly since: number;
  readonly confirmed: Confirmed;
  readonly timer: NodeJS.Timeout;
}

/** A failover needs a majority, so it can't happen without one of this many hearing of it. */
export function enoughOf(voters: number): number {
  return Math.ceil(voters / 2);
}

/** The latest time that this many of the times reach. */
export function reachedBy(count: number, times: number[]): number {
  return count <= 0 ? Infinity : (times.sort((one, other) => other - one)[count - 1] ?? -Infinity);
}

/**
 * A replaced primary goes on answering the clients that still reach it. So a grant or a renewal counts
 * only with a recent proof that its server is the primary. That is nearly always at hand.
 */
export class PrimaryProof {
  private readonly doubts = new Set<Doubt>();

  constructor(
    private readonly voters: Voters,
    private readonly patience: number,
  ) {}

  isFresh(server: Server, at = performance.now()): boolean {
    return at - this.voters.namedAt(server) <= PROOF_LIFETIME;
  }

  /** To be called once the server has answered. */
  require(server: Server, confirmed: Confirmed): void {
    const since = performance.now();
    if (this.isFresh(server, since)) return confirmed(undefined);
    const giveUp = (): void => this.end(doubt, new Problem('unproven', UNPROVEN));
    // The second timer lets in the answers that came while this process was blocked.
    const timer = setTimeout(() => setImmediate(giveUp), this.patience).unref();
    const doubt = { server, since, confirmed, timer };
    if (this.doubts.add(doubt).size === 1) this.voters.poll();
  }

  /** To be called when a voter has answered. */
  review(): void {
    for (const doubt of this.doubts)
      if (this.isFresh(doubt.server, doubt.since)) this.end(doubt, undefined);
  }

  private end(doubt: Doubt, failure: Error | undefined): void {
    clearTimeout(doubt.timer);
    if (this.doubts.delete(doubt)) doubt.confirmed(failure);
  }
}

export const UNPROVEN =
  'Too few Sentinels or Cluster nodes confirm that this Redis is still the primary';
