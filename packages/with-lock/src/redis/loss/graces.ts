import type { Failure } from '../../lock/store.js';
import type { Layout } from '../format/layout.js';
import type { Holdup } from '../requests/lane.js';
import { BRIEF_GRACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Topology } from '../servers/topology.js';
import type { Era, Testimony } from './era.js';
import type { Eras } from './eras.js';
import type { Surroundings } from './surroundings.js';
import type { WitnessAnswer } from './witness-lane.js';
import { WitnessLane } from './witness-lane.js';

/** For this long a check that has failed answers for the next ones. */
const FAILURE_LASTS = 100;
const RETRY_AFTER_MIGRATING = 50;
const LONGEST_TIMEOUT = 2 ** 31 - 1;
const NOT_CHECKED = new Error('Redis has not yet said whether it restarted or failed over');

export interface GraceListener {
  /** A check has ended, and grants may be possible now. */
  checked(): void;
  graceBegan(left: number): void;
  /** The witness shows a loss that no new connection has told of. */
  eraBegan(): void;
}

export function graceFailure(left: number): Failure {
  const endsIn = Math.max(Math.ceil(left), 0);
  const cause = new Error(
    `Redis restarted or failed over, and grants no lock for ${endsIn} ms more`,
  );
  return { kind: 'failed', cause, endsIn };
}

/** Has each era checked against its witness, and holds grants back until its grace is over. */
export class Graces {
  /** How long a holder may go without a confirmation: no grace that began meanwhile is over sooner. */
  readonly longestSilence: number;
  /** How long a server grants nothing after a loss, or 0 if the user has turned that off. */
  readonly length: number;
  readonly lane: WitnessLane;
  private readonly layout: Layout;
  private readonly topology: Topology;
  private readonly eras: Eras;
  private readonly underWay = new Set<Server>();
  private readonly timers = new Map<Server, NodeJS.Timeout>();
  /** The slot in which each server's witness was last read. */
  private readonly slots = new WeakMap<Server, number>();

  constructor(
    settings: { readonly restartGrace: number; readonly redisTimeout: number },
    session: Surroundings,
    private readonly listener: GraceListener,
  ) {
    ({ layout: this.layout, topology: this.topology, eras: this.eras } = session);
    const isOff = settings.restartGrace === 0;
    // Holders renew three times in a grace, so a shorter one would only flood Redis.
    this.longestSilence = isOff ? Infinity : Math.max(settings.restartGrace, BRIEF_GRACE);
    this.length = isOff ? 0 : Math.ceil(this.longestSilence) + this.topology.overlap;
    this.lane = new WitnessLane(session, this.length, settings.redisTimeout);
  }

  /** Whether a server that is up has a check or a brief grace to get through. */
  get isSettling(): boolean {
    return this.servers().some((server) => {
      const { state } = this.eras.of(server);
      if (state.is === 'grace') return state.endsAt - performance.now() <= BRIEF_GRACE;
      return state.is === 'unchecked' && !state.failure;
    });
  }

  holdupOfGrants(server: Server): Holdup | undefined {
    const { state } = this.eras.of(server);
    if (state.is === 'open' || this.length === 0) return undefined;
    const now = performance.now();
    if (state.is === 'grace')
      return { cause: graceFailure(state.endsAt - now).cause, lasts: now < state.endsAt };
    const lasts = state.failure !== undefined && now < state.failure.at + FAILURE_LASTS;
    if (state.failure && !lasts) process.nextTick(() => this.review());
    return { cause: state.failure?.cause ?? NOT_CHECKED, lasts };
  }

  /** The answer to a request for a grant in the slot, if that is in its grace. */
  failureIn(slot: number): Failure | undefined {
    const server = this.topology.serverFor(slot);
    const state = server && !server.outage ? this.eras.of(server).state : undefined;
    return state?.is === 'grace' ? graceFailure(state.endsAt - performance.now()) : undefined;
  }

  /**
   * Whether a missing ledger may mean a loss. On a Cluster that does not say its policy, each cold
   * slot would look evicted, so there we take it that ledgers stay.
   */
  guardsLedgerOf(server: Server): boolean {
    const { mayTake } = this.eras.evictionOf(server);
    return (
      this.length > 0 && (mayTake === 'all' || (mayTake === 'unknown' && this.layout.hasOneSlot))
    );
  }

  /** A lease that was confirmed at that time has had to be taken back. */
  lossSeen(era: Era, confirmedAt: number): void {
    if (era.identity !== undefined) return;
    era.cover(confirmedAt);
    this.review();
  }

  /** Checks each era that needs it. */
  review(): void {
    for (const server of this.servers())
      if (this.eras.of(server).state.is === 'unchecked') this.check(server);
  }

  /** Also checks where that may show a loss, keep a ledger in use, or leave a witness in a new slot. */
  reviewAll(): void {
    for (const server of this.servers()) {
      const hasMoved = this.slots.get(server) !== this.slotsOf(server)[0];
      if (this.eras.of(server).identity === undefined || this.eras.needsLedger(server) || hasMoved)
        this.check(server);
    }
    this.review();
  }

  close(): void {
    for (const timer of this.timers.values()) clearTimeout(timer);
  }

  /** The witness is in a server's first slot. While that migrates, its last one serves. */
  private check(server: Server, end: 0 | 1 = 0): void {
    if (this.underWay.has(server)) return;
    const slot = this.slotsOf(server)[end];
    this.underWay.add(server);
    this.lane.submit(server, slot, (answer) => {
      this.underWay.delete(server);
      if (answer === 'migrating' && end === 0) return this.check(server, 1);
      this.answered(server, slot, answer);
      this.listener.checked();
    });
  }

  private answered(server: Server, slot: number, answer: WitnessAnswer): void {
    if (answer === 'stale') return this.review();
    if (answer === 'migrating') return this.checkLater(server, RETRY_AFTER_MIGRATING);
    if (!('seen' in answer)) return this.eras.of(server).failedCheck(answer);
    this.slots.set(server, slot);
    this.settle(server, answer);
  }

  private settle(server: Server, testimony: Testimony): void {
    const wasReplaced =
      this.eras.of(server).state.is !== 'unchecked' &&
      this.eras.of(server).witness?.name !== testimony.name;
    if (wasReplaced) this.eras.begin(server);
    const era = this.eras.of(server);
    const { graceLeft } = testimony;
    era.settle(testimony);
    this.eras.evictionOf(server).ledgerSince = testimony.ledgerSince;
    // Another process may prolong the grace meanwhile, so the witness has the last word.
    if (graceLeft > 0) this.checkLater(server, graceLeft);
    if (graceLeft > BRIEF_GRACE && !era.isAnnounced) {
      era.isAnnounced = true;
      this.listener.graceBegan(graceLeft);
    }
    if (wasReplaced) this.listener.eraBegan();
  }

  private checkLater(server: Server, delay: number): void {
    const recheck = (): void => {
      this.timers.delete(server);
      if (this.eras.of(server).state.is === 'grace') this.eras.of(server).recheck();
      this.review();
    };
    clearTimeout(this.timers.get(server));
    this.timers.set(server, setTimeout(recheck, Math.min(delay, LONGEST_TIMEOUT)).unref());
  }

  private slotsOf(server: Server): readonly [first: number, last: number] {
    const { onlySlot } = this.layout;
    return onlySlot === undefined ? this.topology.slotsOf(server) : [onlySlot, onlySlot];
  }

  /** Those that are up, and can have keys of ours. */
  private servers(): Server[] {
    const { onlySlot } = this.layout;
    const owner = onlySlot === undefined ? undefined : this.topology.serverFor(onlySlot);
    const isUsed = (server: Server): boolean => onlySlot === undefined || server === owner;
    return this.length === 0
      ? []
      : this.topology.servers().filter((server) => isUsed(server) && !server.outage);
  }
}
