import type { Failure } from '../../lock/store/store.js';
import { Problem } from '../client/problems.js';
import type { Delay } from '../requests/lane.js';
import { DEFAULT_GRACE, SHORTEST_GRACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Confirmation } from './confirmations.js';
import type { Surroundings } from './surroundings.js';
import { COLD_SLOTS, hasColdSlots } from './limitations.js';

const NOT_CHECKED = new Error('Redis has not yet said whether it restarted or failed over');
const UNTIL_CHECKED: Delay = { cause: NOT_CHECKED, lasts: false };

/** Says whether a server may grant locks, and for how long a lease may go unconfirmed. */
export class Graces {
  /** The app's `restartGrace`, or 0 if it is turned off. */
  readonly own: number;
  /** Only tests may skip the grace of an empty server. Its address says nothing: a proxy on loopback can lead anywhere. */
  readonly isTest = process.env.NODE_ENV?.trim() === 'test';
  private slotsMovedAt = -Infinity;

  constructor(
    restartGrace: number,
    private readonly session: Surroundings,
  ) {
    this.own = restartGrace === 0 ? 0 : Math.ceil(Math.max(restartGrace, SHORTEST_GRACE));
  }

  /** Whether a server that is up will grant locks soon: after its first beat, or after a brief grace. */
  get isSettling(): boolean {
    return this.serversInUse().some((server) => {
      const { state } = server.history.era;
      if (state.is === 'grace') return state.endsAt - performance.now() <= SHORTEST_GRACE;
      return state.is === 'joining' || (state.is === 'unchecked' && !state.failure);
    });
  }

  /**
   * For how long an early end of a grace does not count. After slots have moved, a lease may be on
   * a node whose roll lacks its app, and that node would not wait for the app.
   */
  get inDoubtFor(): number {
    const lengths = this.session.topology.servers().map((server) => this.wholeLength(server));
    return this.slotsMovedAt + Math.max(0, ...lengths) - performance.now();
  }

  /** How long a lease may go unconfirmed. For that long, no grace can end without its app. */
  safeFor({ cover, sentAt }: Confirmation): number {
    if (this.own === 0) return Infinity;
    return Math.max(Math.min(cover ? cover.until - sentAt : 0, this.own), SHORTEST_GRACE);
  }

  /** The length of a grace that does not end early: enough for every app on the server's roll. */
  wholeLength(server: Server): number {
    const { topology } = this.session;
    const longest = server.history.membership.longestGrace ?? DEFAULT_GRACE;
    return Math.max(longest, this.own) + topology.overlap;
  }

  slotsMoved(ago: number): void {
    this.slotsMovedAt = Math.max(this.slotsMovedAt, performance.now() - ago);
  }

  whyGrantsWait(server: Server): Delay | undefined {
    const { state } = server.history.era;
    if (state.is === 'open') return undefined;
    const now = performance.now();
    if (state.is === 'grace')
      return { cause: graceFailure(state.endsAt - now).cause, lasts: now < state.endsAt };
    const failure = state.is === 'unchecked' ? state.failure : undefined;
    return { cause: failure?.cause ?? NOT_CHECKED, lasts: now < (failure?.until ?? 0) };
  }

  /**
   * A lease that is renewed before the era's first beat is answered gets no cover, and must be renewed again within a
   * second. An app with many could not keep up, so renewals wait for that beat, unless it has failed.
   */
  whyRenewalsWait(server: Server): Delay | undefined {
    const { state } = server.history.era;
    return state.is === 'unchecked' && !state.failure ? UNTIL_CHECKED : undefined;
  }

  /** The failure that a grant in this slot gets, if the slot's server is in its grace. */
  failureIn(slot: number): Failure | undefined {
    const server = this.session.topology.serverFor(slot);
    const state = server && !server.outage ? server.history.era.state : undefined;
    return state?.is === 'grace' ? graceFailure(state.endsAt - performance.now()) : undefined;
  }

  /** The failure for a request that a script has refused because of a grace. */
  refusalBy(server: Server, left: number): Failure {
    if (!hasColdSlots(this.session, server)) return graceFailure(left);
    return { kind: 'failed', cause: new Error(COLD_SLOTS), endsIn: left };
  }

  /**
   * Whether a missing ledger may mean a loss. A Cluster that does not say its policy is taken to
   * keep its ledgers, with a warning. Otherwise each unused slot, which has no ledger, would look
   * evicted.
   */
  guardsLedgerOf(server: Server): boolean {
    const { layout } = this.session;
    const { mayTake } = server.history.eviction;
    return this.own > 0 && (mayTake === 'all' || (mayTake === 'unknown' && layout.hasOneSlot));
  }

  /** The servers that are up, and can have keys of ours. */
  serversInUse(): Server[] {
    const { layout, topology } = this.session;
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
