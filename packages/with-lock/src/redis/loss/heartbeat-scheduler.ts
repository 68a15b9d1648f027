import { AsyncResource } from 'node:async_hooks';
import type { HeartbeatReply } from '../history/messages.js';
import type { Server } from '../servers/server.js';
import type { Graces } from './graces.js';
import type { HeartbeatOperation } from './heartbeat-operation.js';
import { HeartbeatRunner, type HeartbeatListener, type Outcome } from './heartbeat-runner.js';
import type { StoreParts } from './store-parts.js';

const INTERVAL = 1000;
/** On a long member list the interval grows by this for each app, up to a third of `restartGrace`. */
const INTERVAL_PER_APP = 4;
/** The interval, and its growth for each app, during a grace. */
const INTERVAL_IN_GRACE = 100;
const INTERVAL_IN_GRACE_PER_APP = 1;
/** The first pause after a heartbeat that got no reply. It doubles with each try. */
const SOON = 50;
/** While a check-in or an acknowledgement is outstanding, the pause starts at this, and doubles. */
const FIRST_PAUSE = 10;

/**
 * `slow` is for an app that only keeps a `minHold`. An app that is `idle` leaves each member list
 * as soon as it may, and then sends nothing. It comes back for one heartbeat in each new epoch, so
 * that the grace begins then, and not at its next call.
 */
export type Pace = 'normal' | 'slow' | 'idle';

interface Schedule {
  readonly runner: HeartbeatRunner;
  state:
    | { readonly is: 'due'; readonly timer?: NodeJS.Timeout }
    | { readonly is: 'running'; again: boolean };
  /** How many heartbeats in a row have left something unfinished. */
  tries: number;
}

/** Decides when each server that is in use gets its next heartbeat. */
export class HeartbeatScheduler {
  private pace: Pace | 'closed' = 'normal';
  private readonly schedules = new Map<Server, Schedule>();
  /** Heartbeats run in this async context. Their timers would otherwise keep that of a call alive. */
  private readonly context = new AsyncResource('RedisLockHeartbeats');

  constructor(
    private readonly parts: StoreParts,
    private readonly graces: Graces,
    private readonly operation: HeartbeatOperation,
    private readonly listener: HeartbeatListener,
  ) {}

  get isIdle(): boolean {
    return this.pace === 'idle';
  }

  setPace(pace: Pace): void {
    const wasIdle = this.isIdle;
    this.pace = pace;
    if (wasIdle || pace === 'idle') this.hurryAll();
  }

  /** Leaves each member list at once, with no reply awaited. */
  close(): void {
    this.pace = 'closed';
    for (const { runner, state } of this.schedules.values()) {
      runner.stop();
      if (state.is === 'due') clearTimeout(state.timer);
    }
    this.schedules.clear();
    for (const server of this.graces.serversInUse()) {
      const { slot } = server.history.membership;
      if (slot !== undefined)
        void this.operation.submit(server, slot, { leaves: true, hasReadInfo: false });
    }
  }

  /** Sends a heartbeat at once to each server that is new, or whose epoch has to be checked. */
  review(): void {
    for (const server of this.graces.serversInUse()) {
      const isUnchecked = server.history.epoch.state.is === 'unchecked';
      if (isUnchecked || !this.schedules.has(server)) this.hurry(server);
    }
  }

  hurry(server: Server): void {
    if (this.pace === 'closed' || this.isDoneWith(server)) return;
    const { parts, graces, operation, listener } = this;
    const schedule = this.schedules.get(server) ?? {
      runner: new HeartbeatRunner(server, parts, graces, operation, listener),
      state: { is: 'due' },
      tries: 0,
    };
    this.schedules.set(server, schedule);
    if (schedule.state.is === 'running') schedule.state.again = true;
    else void this.context.runInAsyncScope(() => this.run(server, schedule));
  }

  hurryAll(): void {
    for (const server of this.graces.serversInUse()) this.hurry(server);
  }

  /** Whether the app should be off the server's member list, and may be. */
  private mayLeave(server: Server): boolean {
    const { epoch, membership, eviction } = server.history;
    if (!this.isIdle) return false;
    if (this.graces.restartGrace === 0) return true;
    // After a loss the others wait for it, so it stays until the grace is over.
    const isAwaited = membership.remembered !== undefined && epoch.state.is !== 'granting';
    return !isAwaited && !eviction.mayTakeAll;
  }

  private isDoneWith(server: Server): boolean {
    const { epoch, membership } = server.history;
    const hasVisited = epoch.reply !== undefined || this.graces.restartGrace === 0;
    return this.mayLeave(server) && hasVisited && membership.slot === undefined;
  }

  private async run(server: Server, schedule: Schedule): Promise<void> {
    if (schedule.state.is === 'due') clearTimeout(schedule.state.timer);
    if (!this.graces.serversInUse().includes(server)) return void this.schedules.delete(server);
    const running = (schedule.state = { is: 'running', again: false as boolean });
    const outcome = await schedule.runner.run(this.mayLeave(server));
    if (this.schedules.get(server) !== schedule) return;
    if (outcome === 'has left' && this.isDoneWith(server))
      return void this.schedules.delete(server);
    const pause = running.again ? 0 : this.pauseAfter(outcome, server, schedule);
    const timer = setTimeout(() => void this.run(server, schedule), pause).unref();
    schedule.state = { is: 'due', timer };
  }

  private pauseAfter(outcome: Outcome, server: Server, schedule: Schedule): number {
    if (outcome === 'at once' || outcome === 'has left') return 0;
    if (outcome === 'when INFO is due') return schedule.runner.infoDueIn;
    if (outcome === 'soon') return Math.min(SOON * 2 ** schedule.tries++, INTERVAL / 2);

    const { epoch, membership } = server.history;
    const isUnfinished =
      membership.owesCheckIn ||
      outcome.shouldAcknowledge ||
      (outcome.isComplete && !outcome.isAcknowledged);
    schedule.tries = isUnfinished ? schedule.tries + 1 : 0;
    return Math.min(
      this.intervalAfter(outcome),
      isUnfinished ? FIRST_PAUSE * 2 ** (schedule.tries - 1) : Infinity,
      'endsAt' in epoch.state ? Math.max(epoch.state.endsAt - performance.now(), 0) + 1 : Infinity,
    );
  }

  private intervalAfter({ count, graceLeft, earliestEndIn, goodFor }: HeartbeatReply): number {
    const longest = (goodFor || this.graces.restartGrace) / 3;
    const usual = this.pace === 'normal' ? Math.max(INTERVAL, count * INTERVAL_PER_APP) : Infinity;
    if (graceLeft === 0) return Math.min(usual, longest);
    const inGrace = Math.max(INTERVAL_IN_GRACE, count * INTERVAL_IN_GRACE_PER_APP);
    return Math.min(usual, longest, earliestEndIn > 0 ? earliestEndIn + 1 : inGrace);
  }
}
