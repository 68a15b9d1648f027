import { AsyncResource } from 'node:async_hooks';
import { LockUnavailableError } from '../../errors.js';
import { keysToTake } from '../../keys/spellings.js';
import { quoteKeys } from '../../text.js';
import type { LockEventType } from '../events.js';
import type { KeyQueues } from '../queue/key-queue.js';
import { LEASE_GONE } from '../queue/lease.js';
import type { Runtime, Terms } from '../runtime.js';
import { noAnswer } from '../store.js';
import { agenda, type Task } from '../support/agenda.js';
import { Alarm } from '../support/alarms.js';
import type { Linked } from '../support/linked-list.js';
import { unwatchSignal, watchSignal } from '../support/signals.js';
import { newSecret } from '../ticket.js';
import { Claims } from './claims.js';
import { context } from './context.js';
import { Holder, type HolderCall } from './holder.js';
import type { KeptCall } from './kept-keys.js';
import { answerAfter, outcomeOf } from './outcomes.js';
import { cancelled, eventOf, handlerFor, refused, tooDeep, unavailable } from './refusals.js';
import type { CallSpec, Work } from './spec.js';
import { Scope } from './scope.js';
import type { CallState, Holding, Outcome, Releasing, Retreating } from './states.js';
import { SETTLED } from './states.js';
import { TransactionWatch } from './transaction-watch.js';
import { Wait } from './wait.js';

export interface CallHost extends KeyQueues {
  readonly runtime: Runtime;
  settled(call: Call): void;
}

const LONG_HOLD = 60_000;
const OUTAGE_CHECK = 250;
/** The part of `storeTimeout` that a release may take, so that a late timer keeps the promise. */
const FOR_RELEASING = 0.9;

/**
 * One use of the lock, from its start to its result. Whatever happens to it only puts it on the
 * agenda. `advance` then looks at its claims and its deadline, and does what its state calls for.
 */
export class Call extends Alarm implements Task, HolderCall, KeptCall, Linked<Call> {
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  nextTask: Task['nextTask'] = undefined;
  state: CallState;
  readonly claims: Claims;
  private readonly keys: readonly string[];
  /** How many things still run under the keys: the work, and each promise given to `keepWhile`. */
  private running = 1;
  private onReleased: (() => void) | undefined = undefined;
  private readonly onEnd: (() => void) | undefined;
  /** Makes its ticket good again. It is set if the ticket is to be spent only on success. */
  private restoreTicket: (() => void) | undefined = undefined;
  /** The async context in which listeners run. */
  private context: AsyncResource;

  constructor(
    spec: CallSpec,
    terms: Terms,
    private readonly host: CallHost,
    private readonly resolve: (result: unknown) => void,
  ) {
    super();
    const wait = new Wait(spec, terms, host.runtime, host);
    this.claims = new Claims(keysToTake(spec.keys), terms, this);
    this.keys = spec.keys;
    this.onEnd = spec.onEnd;
    this.state = wait;
    this.context = wait.context;
  }

  /** Joins the queues at once, so that calls are served in the order in which they were made. */
  start(): void {
    const wait = this.state;
    if (!(wait instanceof Wait)) return;
    const { signal } = wait.spec;
    const depthError = tooDeep(wait.spec, wait.enclosing);
    if (depthError) return this.retreat(wait, depthError);
    if (signal?.aborted) return agenda.add(this);
    if (signal) watchSignal(signal, this);
    this.enter(wait, wait.deadline);
    this.claims.claimMore(wait, wait.since);
    if (wait.scope) wait.transactions = new TransactionWatch(wait, this.claims, this.host.runtime);
    if (wait.spec.site.failsFast) agenda.add(this);
  }

  cancel(why: string): void {
    if (this.state instanceof Wait) this.retreat(this.state, cancelled(this.state.spec, why));
  }

  /** Tells the work that it has lost its keys. They stay taken until it ends or they expire. */
  abandon(reason: string): void {
    for (const claim of this.claims.all) claim.abandon(reason);
  }

  keepWhile(promise: PromiseLike<unknown>, holder: Holder): void {
    const kept = this.claims.own();
    const letGo = (): void => {
      this.stopRunning(holder);
      for (const claim of kept) claim.letGo();
    };
    this.running++;
    for (const claim of kept) claim.keepers++;
    Promise.resolve(promise).then(letGo, letGo);
  }

  detach(holder: Holder, duration: number): string {
    const { claims } = this;
    const secret = newSecret(claims.leases()[0]?.token ?? '');
    // The handle may be older than the scope in which it is detached.
    const current = Scope.innermost(context.getStore());
    current?.keep(this, holder);
    const undo = claims.leaveTo({ secret, timeLeft: () => duration });
    for (const scope of new Set([current, holder.scope as Scope | undefined]))
      scope?.onFailure(undo);
    return secret;
  }

  released(): Promise<void> {
    const { onReleased } = this;
    return new Promise((resolve) => (this.onReleased = () => resolve(onReleased?.())));
  }

  override ring(): void {
    agenda.add(this);
  }

  advance(now: number): void {
    const { state } = this;
    if (state instanceof Wait) return this.seek(state, now);
    switch (state.is) {
      case 'holding':
      case 'lingering':
        return this.watch(state, now);
      case 'retreating':
        if (this.claims.pendingReleases > 0 && now < this.ringsAt) return;
        return this.refuse(state, now);
      case 'releasing':
        return this.awaitRelease(state, now);
      case 'settled':
        return;
    }
  }

  checkHold(holder: Holder, now: number): void {
    const { heldUntil } = holder;
    if (heldUntil !== undefined && now >= heldUntil && holder.running) {
      for (const claim of this.claims.own()) claim.abandon('it ran past its maxHold');
    }
    const reason = this.claims.lossAt(now);
    if (reason !== undefined) this.reportLoss(holder, reason, now);
  }

  private seek(wait: Wait, now: number): void {
    const { spec } = wait;
    const { signal } = spec;
    if (signal?.aborted)
      return this.retreat(wait, cancelled(spec, 'its signal was aborted.', signal.reason));
    const progress = this.claims.pursue(wait, now);
    const verdict = wait.transactions?.judge(progress, now) ?? progress;
    if (verdict === 'held') return this.hold(wait, now);
    if (verdict !== 'undecided') {
      const hint = wait.ownObstacle(verdict.key);
      return this.retreat(wait, refused(spec, this.claims.terms, verdict, hint));
    }
    if (now < wait.deadline) return spec.site.failsFast ? this.watchStore(wait, now) : undefined;
    if (!wait.moveOn(now))
      return this.retreat(wait, unavailable(spec, this.outage() ?? noAnswer()));
    this.enter(wait, wait.deadline);
    if (wait.is === 'trying') this.claims.poll(now);
  }

  /** For a call that fails fast. A store need not answer during an outage, so the call looks for one itself. */
  private watchStore(wait: Wait, now: number): void {
    const outage = this.outage();
    if (outage) return this.retreat(wait, unavailable(wait.spec, outage));
    if (now >= this.ringsAt) this.claims.poll(now);
    if (now >= this.ringsAt || this.ringsAt > now + OUTAGE_CHECK)
      this.enter(wait, Math.min(wait.deadline, now + OUTAGE_CHECK));
  }

  private outage(): Error | undefined {
    return this.claims
      .missing()
      .map((key) => this.host.runtime.store.outage(key))
      .find(Boolean);
  }

  private hold(wait: Wait, now: number): void {
    const { claims, host } = this;
    const { runtime } = host;
    const { keys, site, work } = wait.spec;
    const heldUntil = wait.heldUntil(now);
    const holder = new Holder(keys, now, heldUntil, this, runtime, wait.enclosing, wait.scope);
    this.leave(wait);
    claims.forgetReleases();
    this.enter(
      { is: 'holding', holder },
      heldUntil ?? (site.isEndless ? Infinity : now + LONG_HOLD),
    );
    if (site.minHold) for (const lease of claims.leases()) lease.keepUntil(now + site.minHold);
    wait.scope?.keep(this, holder);
    if (wait.spec.secret !== undefined) {
      const restoreTicket = claims.leaveTo(undefined);
      wait.scope?.onFailure(restoreTicket);
      if (wait.spec.spendsOnSuccess) this.restoreTicket = restoreTicket;
    }
    this.emit('acquired', 'waited', now - wait.since);
    wait.context.runInAsyncScope(() => this.run(work, holder));
  }

  /** To be called in a scope of the wait's async context, which becomes the work's. */
  private run(work: Work, holder: Holder): void {
    const { reporter, ownContext } = this.host.runtime;
    const threw = (reason: unknown): void => this.finish(holder, { status: 'rejected', reason });
    const returned = (value: unknown): void => this.finish(holder, outcomeOf(value, holder.site));
    // Only listeners need the caller's async context from here on. Without any, let it be collected.
    this.context = reporter.observed ? new AsyncResource('LockEvents') : ownContext;
    // It lasts only until that scope ends. `context.run` would restore it again, at a tenth of a call's cost.
    context.enterWith(holder);
    try {
      // An ORM's query starts only when its `then` is called, so that must happen beneath the holder too.
      const running = Promise.resolve(work(holder));
      // Not its own `then`, which may have been replaced by one that throws or calls back twice.
      void Promise.prototype.then.call(running, returned, threw);
    } catch (error) {
      threw(error);
    }
  }

  private watch(state: Holding, now: number): void {
    const { holder } = state;
    this.checkHold(holder, now);
    const isLost = holder.lossReason !== undefined;
    const isLong = !isLost && state.is === 'holding' && now >= this.ringsAt;
    if (isLost || isLong) this.enter(state, Infinity);
    if (isLong) {
      const message = `${holder.site.caller} has held ${quoteKeys(holder.keys)} for a minute. Set maxHold to bound such work.`;
      this.host.runtime.reporter.write('longHold', message);
    }
    if (state.is === 'lingering' && this.claims.hasUnkept()) this.release(holder, undefined, now);
  }

  private finish(holder: Holder, outcome: Outcome): void {
    const now = performance.now();
    const isIdle = agenda.postpone();
    this.checkHold(holder, now);
    this.onEnd?.();
    if (outcome.status === 'rejected' && this.restoreTicket) {
      this.restoreTicket();
      // Inner calls that still wait would keep the key, and so stop it from going back to the ticket.
      for (const claim of this.claims.own()) claim.inner?.dismissWaiters(now);
    }
    holder.workEnded(now);
    this.stopRunning(holder);
    this.release(holder, outcome, now);
    const wasQuiet = !this.host.runtime.reporter.observed && holder.lossReason === undefined;
    if (isIdle) agenda.run(wasQuiet ? now : undefined);
  }

  private stopRunning(holder: Holder): void {
    if (--this.running === 0) holder.end();
  }

  /** @param outcome Nothing if the caller has had its answer. */
  private release(holder: Holder, outcome: Outcome | undefined, now: number): void {
    this.claims.giveBack(now);
    if (this.claims.pendingReleases === 0) return this.conclude(holder, outcome, now);
    const state = { is: 'releasing', holder, outcome, endedAt: now } as const;
    this.enter(state, Math.min(this.releaseDeadline(now), overrunAt(holder)));
  }

  private awaitRelease(state: Releasing, now: number): void {
    const { holder, outcome, endedAt } = state;
    const deadline = this.releaseDeadline(endedAt);
    // Work that `keepWhile` stands for may still be running.
    if (holder.running) this.checkHold(holder, now);
    if (this.claims.pendingReleases === 0 || now >= deadline)
      this.conclude(holder, outcome, endedAt);
    else this.enter(state, Math.min(deadline, overrunAt(holder)));
  }

  private conclude(holder: Holder, outcome: Outcome | undefined, endedAt: number): void {
    const { claims } = this;
    const answer = claims.releaseAnswer();
    const isKept = claims.all.length > 0;
    if (answer.kind === 'gone') this.reportLoss(holder, LEASE_GONE, endedAt);
    if (holder.lossReason === undefined) {
      if (answer.kind === 'failed') {
        const message = `The release of ${quoteKeys(holder.keys)} is unconfirmed: ${answer.cause.message}`;
        this.host.runtime.reporter.write('releaseFailed', message);
      }
      if (!isKept)
        this.emit(
          answer.kind === 'failed' ? 'release-failed' : 'released',
          'held',
          endedAt - holder.since,
        );
    }
    if (outcome) this.resolve(answerAfter(outcome, holder, claims.ticketFailure(answer)));
    if (this.onReleased && !claims.hasUnkept()) this.onReleased();
    if (!isKept) return this.settle();
    this.enter({ is: 'lingering', holder }, overrunAt(holder));
    agenda.add(this);
  }

  private retreat(wait: Wait, error: Error): void {
    const now = performance.now();
    const waitEndedAt = Math.min(now, wait.since + this.claims.terms.wait);
    this.leave(wait);
    this.enter({ is: 'retreating', wait, error }, this.releaseDeadline(waitEndedAt));
    this.claims.giveBack(now);
    agenda.add(this);
  }

  private refuse({ wait, error }: Retreating, now: number): void {
    const handler = handlerFor(error, wait.spec);
    const type = eventOf(error);
    this.onEnd?.();
    if (error instanceof LockUnavailableError)
      this.host.runtime.reporter.write('unavailable', error.detail);
    if (type) this.emit(type, 'waited', now - wait.since);
    if (!handler) this.resolve(Promise.reject(error));
    else this.resolve(wait.context.runInAsyncScope(() => Promise.resolve().then(handler)));
    this.settle();
  }

  private enter(state: CallState, deadline: number): void {
    this.state = state;
    this.host.runtime.alarms.set(this, deadline);
  }

  private releaseDeadline(from: number): number {
    return from + this.host.runtime.settings.storeTimeout * FOR_RELEASING;
  }

  private leave(wait: Wait): void {
    wait.end();
    if (wait.spec.signal) unwatchSignal(wait.spec.signal, this);
  }

  private settle(): void {
    this.enter(SETTLED, Infinity);
    this.host.settled(this);
  }

  private reportLoss(holder: Holder, reason: string, now: number): void {
    if (holder.lossReason !== undefined) return;
    holder.lossReason = reason;
    agenda.add(this);
    (holder.scope as Scope | undefined)?.noteLoss(holder);
    this.host.runtime.reporter.write('lost', holder.lostError().detail);
    this.context.runInAsyncScope(() => holder.announceLoss());
    this.emit('lost', 'held', now - holder.since);
  }

  private emit(type: LockEventType, measure: 'waited' | 'held', time: number): void {
    const { reporter } = this.host.runtime;
    if (!reporter.observed) return;
    const event = { type, keys: this.keys, name: this.claims.terms.site.name, [measure]: time };
    this.context.runInAsyncScope(() => reporter.emit(event));
  }
}

/** When work that still runs, and has not lost its keys yet, will be past its `maxHold`. */
function overrunAt({ running, lossReason, heldUntil }: Holder): number {
  return running && lossReason === undefined ? (heldUntil ?? Infinity) : Infinity;
}
