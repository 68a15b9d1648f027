import type { Failure } from '../../lock/store/store.js';
import { Problem } from '../client/problems.js';
import type { Delay } from '../requests/operation.js';
import { DEFAULT_GRACE, SHORTEST_GRACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Confirmation } from './confirmations.js';
import { IDLE_SLOT_GRACE, idleSlotsHaveGrace } from './limitations.js';
import type { StoreParts } from './store-parts.js';

const NOT_CHECKED = new Error('Redis has not yet said whether it restarted or failed over');
const UNTIL_CHECKED: Delay = { cause: NOT_CHECKED, failsAtOnce: false };

/** Says whether a server may grant locks, and for how long a lease may go unconfirmed. */
export class Graces {
  /** The app's `restartGrace`, or 0 if it is turned off. */
  readonly restartGrace: number;
  /**
   * Only tests get the shortest grace on an empty server. A loopback address would not show that a
   * server is private, since a proxy there can lead anywhere.
   */
  readonly isTest = process.env.NODE_ENV?.trim() === 'test';
  private slotsMovedAt = -Infinity;

  constructor(
    restartGrace: number,
    private readonly parts: StoreParts,
  ) {
    this.restartGrace = restartGrace === 0 ? 0 : Math.ceil(Math.max(restartGrace, SHORTEST_GRACE));
  }

  /** Whether some server is about to grant locks: after its first heartbeat, or a grace of a second. */
  get willGrantSoon(): boolean {
    return this.serversInUse().some((server) => {
      const { state } = server.history.epoch;
      if (state.is === 'grace') return state.endsAt - performance.now() <= SHORTEST_GRACE;
      return state.is === 'joining' || (state.is === 'unchecked' && !state.failure);
    });
  }

  /**
   * For how long an early end of a grace does not count. After slots have moved, a lease may be on
   * a node whose member list lacks its app, and that node would not wait for the app.
   */
  get noEarlyEndFor(): number {
    const lengths = this.parts.topology.servers().map((server) => this.wholeLength(server));
    return this.slotsMovedAt + Math.max(0, ...lengths) - performance.now();
  }

  /** How long a lease may go unconfirmed. For that long, no grace can end without its app. */
  safeFor({ safePeriod, sentAt }: Confirmation): number {
    if (this.restartGrace === 0) return Infinity;
    return Math.max(
      Math.min(safePeriod ? safePeriod.until - sentAt : 0, this.restartGrace),
      SHORTEST_GRACE,
    );
  }

  /** The length of a grace that does not end early: enough for every app on the server's member list. */
  wholeLength(server: Server): number {
    const { topology } = this.parts;
    const longest = server.history.membership.longestGrace ?? DEFAULT_GRACE;
    return Math.max(longest, this.restartGrace) + topology.overlap;
  }

  slotsMoved(ago: number): void {
    this.slotsMovedAt = Math.max(this.slotsMovedAt, performance.now() - ago);
  }

  whyGrantsWait(server: Server): Delay | undefined {
    const { state } = server.history.epoch;
    if (state.is === 'granting') return undefined;
    const now = performance.now();
    if (state.is === 'grace')
      return { cause: graceFailure(state.endsAt - now).cause, failsAtOnce: now < state.endsAt };
    const failure = state.is === 'unchecked' ? state.failure : undefined;
    return { cause: failure?.cause ?? NOT_CHECKED, failsAtOnce: now < (failure?.until ?? 0) };
  }

  /**
   * Renewals wait for an epoch's first heartbeat, unless that has failed. A lease that is renewed
   * before it gets no safe period, and must be renewed again within a second. An app with many
   * leases could not keep up.
   */
  whyRenewalsWait(server: Server): Delay | undefined {
    const { state } = server.history.epoch;
    return state.is === 'unchecked' && !state.failure ? UNTIL_CHECKED : undefined;
  }

  /** The failure that a grant in this slot gets, if the slot's server is in its grace. */
  failureIn(slot: number): Failure | undefined {
    const server = this.parts.topology.serverFor(slot);
    const state = server && !server.outage ? server.history.epoch.state : undefined;
    return state?.is === 'grace' ? graceFailure(state.endsAt - performance.now()) : undefined;
  }

  /** The failure for a request that a script has refused because of a grace. */
  refusalBy(server: Server, left: number): Failure {
    if (!idleSlotsHaveGrace(this.parts, server)) return graceFailure(left);
    return { kind: 'failed', cause: new Error(IDLE_SLOT_GRACE), endsIn: left };
  }

  /**
   * Whether the server may evict the lease backup, so that a missing one means a loss. A Cluster
   * that hides its policy is taken to keep its backups, with a warning. Otherwise each unused slot,
   * which has no backup, would look evicted.
   */
  mayLoseBackup(server: Server): boolean {
    const { layout } = this.parts;
    const { mayTake } = server.history.eviction;
    return (
      this.restartGrace > 0 && (mayTake === 'all' || (mayTake === 'unknown' && layout.hasOneSlot))
    );
  }

  /** The servers that are up, and can have keys of ours. */
  serversInUse(): Server[] {
    const { layout, topology } = this.parts;
    const { onlySlot } = layout;
    const owner = onlySlot === undefined ? undefined : topology.serverFor(onlySlot);
    const isUsed = (server: Server): boolean => onlySlot === undefined || server === owner;
    return topology.servers().filter((server) => isUsed(server) && !server.outage);
  }
}

function graceFailure(left: number): Failure {
  const endsIn = Math.max(Math.ceil(left), 0);
  const cause = new Problem(
    'grace',
    `Redis restarted or failed over, and grants no lock for up to ${endsIn} ms more`,
  );
  return { kind: 'failed', cause, endsIn };
}
