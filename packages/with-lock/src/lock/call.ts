import { AsyncResource } from 'node:async_hooks';
import type { LockError } from '../errors.js';
import { LockBusyError } from '../errors.js';
import { quoteKeys } from '../text.js';
import { Alarm, CallbackAlarm } from './alarms.js';
import type { Claim, Gate, Obstacle } from './claim.js';
import type { ClaimSetOwner } from './claim-set.js';
import { ClaimSet } from './claim-set.js';
import { context } from './context.js';
import type { LockEventType } from './events.js';
import type { HeldLock } from './held-lock.js';
import { enclosingHolder, Holder } from './holder.js';
import { KEY_GONE } from './lease.js';
import type { Linked } from './linked-list.js';
import { Refusals } from './refusals.js';
import type { CallSite, Runtime, Terms } from './runtime.js';
import type { ReleaseAnswer } from './store.js';

export interface CallRequest {
  /** Valid, sorted and distinct. */
  readonly keys: readonly string[];
  readonly site: CallSite;
  readonly work: (lock: HeldLock) => unknown;
  /** Gives the result when this call's own keys are busy. */
  readonly onBusy: ((error: LockBusyError) => unknown) | undefined;
  /** Ends the wait. It has no say once the work runs. */
  readonly signal: AbortSignal | undefined;
}

export interface CallHost {
  readonly runtime: Runtime;
  queueFor(key: string): Gate;
  settled(call: Call): void;
}

type Outcome = { readonly result: unknown } | { readonly cause: unknown };

type Phase =
  /** In `overtime` the wait is over, and only an answer that is under way can bring the lock. */
  | { readonly is: 'waiting' | 'overtime' | 'settled' }
  | { readonly is: 'running'; readonly holder: Holder; readonly since: number }
  | {
      readonly is: 'releasing';
      readonly holder: Holder;
      readonly outcome: Outcome;
      readonly held: number;
    }
  /** Refused, and giving back the keys of its list that it had taken. */
  | { readonly is: 'retreating'; readonly error: LockError };

const WAITING: Phase = { is: 'waiting' };
const OVERTIME: Phase = { is: 'overtime' };
const SETTLED: Phase = { is: 'settled' };

const OWN_CALLER_PATIENCE = 1000;
const LONG_HOLD = 60_000;
/** The part of `redisTimeout` that we use, so that a late timer still keeps the promise. */
const TIMEOUT_SHARE = 0.9;
const REFUSAL_EVENTS = {
  LOCK_BUSY: 'busy',
  LOCK_UNAVAILABLE: 'unavailable',
  LOCK_CANCELLED: 'cancelled',
} as Partial<Record<LockError['code'], LockEventType>>;

/** One locked call: wait, run, release, settle. Its alarm is the deadline of the current phase. */
export class Call extends Alarm implements ClaimSetOwner, Linked<Call> {
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  readonly terms: Terms;
  private readonly keys: readonly string[];
  /** Dropped when the work starts, and with it the method's arguments. */
  private request: CallRequest | undefined;
  private phase: Phase;
  private readonly since = performance.now();
  private readonly runtime: Runtime;
  private readonly claims: ClaimSet;
  /** The caller's async context. The grant arrives in somebody else's. */
  private readonly scope = new AsyncResource('Lock');
  readonly enclosing = enclosingHolder();
  private ownCaller: { readonly holder: Holder; readonly warning: Alarm } | undefined = undefined;
  private onAbort: (() => void) | undefined = undefined;
  /** The reentrant holder whose key it entered, and of which it is a part. */
  entered: Holder | undefined = undefined;

  constructor(
    request: CallRequest,
    private readonly host: CallHost,
    private readonly resolve: (result: unknown) => void,
  ) {
    super();
    const { keys, site } = (this.request = request);
    this.keys = keys;
    const { settings } = (this.runtime = host.runtime);
    this.terms = {
      site,
      ttl: site.ttl ?? settings.ttl,
      wait: site.wait ?? settings.wait,
      minHold: site.minHold ?? 0,
    };
    this.phase = this.terms.wait === 0 ? OVERTIME : WAITING;
    this.claims = new ClaimSet(keys, this.terms, this);
  }

  get isWaiting(): boolean {
    return this.phase === WAITING || this.phase === OVERTIME;
  }

  get isHolding(): boolean {
    return this.phase.is === 'running';
  }

  start(): void {
    const signal = this.request?.signal;
    if (signal) {
      this.onAbort = () => this.cancel('its signal was aborted.', signal.reason);
      if (signal.aborted) return this.onAbort();
      signal.addEventListener('abort', this.onAbort);
    }
    const waitEnds = this.since + this.terms.wait;
    this.runtime.alarms.set(this, this.phase === WAITING ? waitEnds : this.timeoutAfter(waitEnds));
    this.claims.take(this.since);
  }

  cancel(why: string, cause?: unknown): void {
    if (this.isWaiting) this.retreat(this.refusals().cancelled(why, cause));
  }

  /** Stops renewing the keys and tells the work. They stay taken until it ends or they expire. */
  abandon(reason: string): void {
    if (this.phase.is !== 'running') return;
    this.runtime.alarms.clear(this);
    this.phase.holder.abandon(reason);
  }

  override ring(now: number): void {
    const { keys } = this;
    const { alarms, journal, store } = this.runtime;
    switch (this.phase.is) {
      case 'waiting':
        this.phase = OVERTIME;
        alarms.set(this, this.timeoutAfter(this.since + this.terms.wait));
        return this.claims.endWait(now);
      case 'overtime': {
        const outage = keys.map((key) => store.outage(key)).find(Boolean);
        return this.retreat(this.refusals().unavailable(outage ?? noAnswer()));
      }
      case 'running':
        if (this.phase.holder.deadline <= now) return this.phase.holder.checkLeases(now);
        return journal.write(
          'longHold',
          `${this.terms.site.caller} has held ${quoteKeys(keys)} for a minute. Set maxHold to bound such work.`,
        );
      default:
        return this.released({ kind: 'failed', cause: noAnswer() });
    }
  }

  gateFor(key: string): Gate {
    const holder = this.enclosing?.holderOf(key, this.runtime);
    if (holder?.running && holder.site.reentrant) {
      if (!this.entered || holder.deadline < this.entered.deadline) this.entered = holder;
      return holder.innerGate(key);
    }
    if (holder?.running && !this.ownCaller) this.watchOwnCaller(holder);
    return this.host.queueFor(key);
  }

  acquired(claims: readonly Claim[], now: number): void {
    const { keys, site, work } = this.request as CallRequest;
    const deadline = Math.min(now + (site.maxHold ?? Infinity), this.entered?.deadline ?? Infinity);
    const holder = new Holder(keys, claims, site, deadline, this.runtime, this.enclosing);
    this.stopWaiting();
    this.request = undefined;
    this.phase = { is: 'running', holder, since: now };
    this.runtime.alarms.set(this, deadline === Infinity ? now + LONG_HOLD : deadline);
    if (site.minHold) holder.keepUntil(now + site.minHold);
    this.emit('acquired', 'waited', now - this.since);
    this.scope.runInAsyncScope(() => this.run(work, holder, now));
  }

  refused(key: string, obstacle: Obstacle): void {
    const holder = this.ownCaller?.holder;
    const ownCaller = holder?.running && holder.keys.includes(key) ? holder.site.caller : undefined;
    this.retreat(this.refusals().blocked(key, obstacle, ownCaller));
  }

  lost(reason: string): void {
    if (this.phase.is === 'running') {
      this.reportLoss(this.phase.holder, reason, performance.now() - this.phase.since);
    }
  }

  released(answer: ReleaseAnswer): void {
    const { phase } = this;
    if (phase.is !== 'releasing' && phase.is !== 'retreating') return;
    this.phase = SETTLED;
    this.runtime.alarms.clear(this);
    if (phase.is === 'retreating') this.settleRefusal(phase.error);
    else this.settleWork(phase.holder, phase.outcome, phase.held, answer);
    this.host.settled(this);
  }

  private run(work: CallRequest['work'], holder: Holder, since: number): void {
    let running: Promise<unknown>;
    try {
      running = Promise.resolve(context.run(holder, work, holder));
    } catch (error) {
      running = Promise.reject(error);
    }
    running.then(
      (result) => {
        const cause = holder.site.refuseResult?.(result);
        this.finish(holder, since, cause ? { cause } : { result });
      },
      (cause: unknown) => this.finish(holder, since, { cause }),
    );
  }

  private finish(holder: Holder, since: number, outcome: Outcome): void {
    const now = performance.now();
    holder.checkLeases(now);
    holder.end();
    this.phase = { is: 'releasing', holder, outcome, held: now - since };
    this.runtime.alarms.set(this, this.timeoutAfter(now));
    this.claims.giveBack(now);
  }

  private retreat(error: LockError): void {
    const now = performance.now();
    this.stopWaiting();
    this.phase = { is: 'retreating', error };
    const waitEnded = Math.min(now, this.since + this.terms.wait);
    this.runtime.alarms.set(this, this.timeoutAfter(waitEnded));
    this.claims.giveBack(now);
  }

  private settleWork(holder: Holder, outcome: Outcome, held: number, answer: ReleaseAnswer): void {
    if (answer.kind === 'gone') this.reportLoss(holder, KEY_GONE, held);
    if (holder.lossReason !== undefined) return this.reject(holder.lostError(outcome));
    if (answer.kind === 'failed') {
      this.runtime.journal.write(
        'releaseFailed',
        `The release of ${quoteKeys(holder.keys)} is unconfirmed: ${answer.cause.message}`,
      );
    }
    this.emit(answer.kind === 'failed' ? 'release-failed' : 'released', 'held', held);
    if ('result' in outcome) this.resolve(outcome.result);
    else this.reject(outcome.cause);
  }

  private settleRefusal(error: LockError): void {
    const onBusy = this.request?.onBusy;
    const type = REFUSAL_EVENTS[error.code];
    if (type === 'unavailable') this.runtime.journal.write('unavailable', error.detail);
    if (type) this.emit(type, 'waited', performance.now() - this.since);
    if (!onBusy || !(error instanceof LockBusyError)) return this.reject(error);
    this.resolve(this.scope.runInAsyncScope(() => Promise.resolve(error).then(onBusy)));
  }

  private reportLoss(holder: Holder, reason: string, held: number): void {
    if (holder.lossReason !== undefined) return;
    holder.lossReason = reason;
    this.runtime.journal.write('lost', holder.lostError().detail);
    this.scope.runInAsyncScope(() => holder.announceLoss(reason));
    this.emit('lost', 'held', held);
  }

  private watchOwnCaller(holder: Holder): void {
    const { alarms, journal } = this.runtime;
    const warning = new CallbackAlarm(() => {
      if (!holder.running) return;
      journal.write('behindOwnCaller', this.refusals().behindOwnCaller(holder.site.caller));
    });
    this.ownCaller = { holder, warning };
    alarms.set(warning, this.since + OWN_CALLER_PATIENCE);
  }

  private stopWaiting(): void {
    if (this.onAbort) this.request?.signal?.removeEventListener('abort', this.onAbort);
    if (this.ownCaller) this.runtime.alarms.clear(this.ownCaller.warning);
  }

  private emit(type: LockEventType, measure: 'waited' | 'held', time: number): void {
    const { journal } = this.runtime;
    if (!journal.observed) return;
    const event = { type, keys: this.keys, name: this.terms.site.name, [measure]: time };
    this.scope.runInAsyncScope(() => journal.emit(event));
  }

  private timeoutAfter(time: number): number {
    return time + this.runtime.settings.redisTimeout * TIMEOUT_SHARE;
  }

  /** Keeping one function of the promise, not two, counts when there are 100,000 calls. */
  private reject(error: unknown): void {
    this.resolve(Promise.reject(error));
  }

  private refusals(): Refusals {
    return new Refusals(this.keys, this.terms);
  }
}

function noAnswer(): Error {
  return new Error('Redis did not answer within redisTimeout');
}
