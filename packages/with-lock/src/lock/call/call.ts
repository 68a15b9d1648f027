import { AsyncResource } from 'node:async_hooks';
import { LockUnavailableError } from '../../common/errors.js';
import { quoteKeys } from '../../common/text.js';
import { keysToTake } from '../../keys/spellings.js';
import { Holder, type HolderCall } from '../holder/holder.js';
import { answerAfter, outcomeOf, type Outcome } from '../holder/outcomes.js';
import type { HeldLease, Obstacle, PendingTicket, Progress, Queue } from '../key/key-lock.js';
import { KeyLock, UNDECIDED } from '../key/key-lock.js';
import type { Keys } from '../key/keys.js';
import { LEASE_GONE } from '../key/lease.js';
import { TicketSwap } from '../key/ticket-swap.js';
import { context, scopeIn } from '../scope/context.js';
import type { KeptCall } from '../scope/kept-keys.js';
import { Nesting } from '../scope/nesting.js';
import type { Scope } from '../scope/scope.js';
import { shareOf } from '../store/share.js';
import { DONE, GONE, type LeaseAnswer, type Share } from '../store/store.js';
import { newSecret } from '../store/ticket.js';
import { Alarm } from '../support/alarms.js';
import type { LockEventType } from '../support/events.js';
import type { Linked } from '../support/linked-list.js';
import type { CallSite, Runtime } from '../support/runtime.js';
import { unwatchSignal, watchSignal } from '../support/signals.js';
import { taskLoop, type Task } from '../support/task-loop.js';
import { cancelled, eventOf, handlerFor, refused, tooDeep, unavailable } from './refusals.js';
import type { CallSpec } from './spec.js';

export interface CallHost {
  readonly runtime: Runtime;
  readonly keys: Keys;
  settled(call: Call): void;
}

/** A call enters each state with a deadline, at which it is looked at again. docs/architecture.md draws them. */
type State =
  | Waiting
  /** Its work will not run. It gives back the keys that it had taken. */
  | { readonly is: 'refused'; readonly error: Error }
  | Holding
  | Releasing
  | typeof SETTLED;

interface Waiting {
  /**
   * - `waiting`: in the queue, until its `wait` ends.
   * - `trying`: the next refusal is final.
   * - `overdue`: no answer has come. It gets a little more time, in case this process was paused.
   */
  readonly is: 'waiting' | 'trying' | 'overdue';
  readonly deadline: number;
}

/** `holding` while the work runs. `lingering` once the caller has its answer, but others keep a key. */
interface Holding {
  readonly is: 'holding' | 'lingering';
  readonly holder: Holder;
}

interface Releasing {
  readonly is: 'releasing';
  readonly holder: Holder;
  /** Nothing if the caller has had its answer. */
  readonly outcome: Outcome | undefined;
  readonly endedAt: number;
}

const SETTLED = { is: 'settled' } as const;
/** The empty list that all calls share. Nothing is ever added to it. */
const NONE: KeyLock[] = [];

const LONG_HOLD = 60_000;
const OUTAGE_CHECK = 250;
/** Parts of `storeTimeout`. Those of one wait add up to less than one, so that a late timer keeps the promise. */
const FOR_TRYING = 0.7;
const FOR_OVERDUE = 0.2;
const FOR_ONE_BY_ONE = 0.1;
const FOR_RELEASING = 0.9;

/**
 * One use of the lock, in the order in which it happens: it waits for its keys, runs its work, releases
 * the keys, and answers its caller.
 *
 * Whatever happens to it only puts it on the task loop. `advance` then does what its state calls for.
 */
export class Call extends Alarm implements Task, HolderCall, KeptCall, Linked<Call> {
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  nextTask: Task['nextTask'] = undefined;
  readonly runtime: Runtime;
  readonly site: CallSite;
  /** Sorted, with the common spelling of each. */
  readonly keys: readonly string[];
  readonly ttl: number;
  readonly wait: number;
  readonly minHold: number;
  readonly share: Share | undefined;
  readonly since = performance.now();
  state: State;
  keyLocks = NONE;
  /** Only while it waits. */
  private nesting: Nesting | undefined = undefined;
  private scope: Scope | undefined = undefined;
  /** The caller's async context, in which the work and listeners must run. The grant arrives in somebody else's. */
  private caller = new AsyncResource('Lock');
  /** How many things still run under the keys: the work, and each promise given to `keepWhile`. */
  private running = 1;
  /** Makes its ticket good again. It is set if the ticket is to be spent only on success. */
  private restoreTicket: (() => void) | undefined = undefined;
  private pendingReleases = 0;
  private worstRelease: LeaseAnswer = DONE;
  /** Set if the caller must hear of an unconfirmed release. Otherwise it is enough that it is sent again. */
  private needsAnswer: 'for a ticket' | 'to rule out a loss' | undefined = undefined;
  private onReleased: (() => void) | undefined = undefined;

  constructor(
    private readonly spec: CallSpec,
    private readonly host: CallHost,
    private resolve: (result: unknown) => void,
  ) {
    super();
    const { site } = spec;
    const { settings } = (this.runtime = host.runtime);
    this.site = site;
    this.keys = keysToTake(spec.keys);
    this.ttl = site.ttl ?? settings.ttl;
    this.wait = site.wait ?? settings.wait;
    this.minHold = site.minHold ?? 0;
    this.share = shareOf(site);
    const waiting = { is: 'waiting', deadline: this.since + this.wait } as const;
    this.state = this.wait === 0 ? this.lastTry(waiting) : waiting;
    const made = context.getStore();
    if (made?.holder || made?.scope) this.nesting = new Nesting(this, made);
  }

  get isWaiting(): boolean {
    return isWaiting(this.state);
  }

  /** Whether a holder or a scope may be waiting for this call. */
  get isNested(): boolean {
    return this.nesting?.mayBeAwaited ?? false;
  }

  notify(): void {
    taskLoop.add(this);
  }

  override ring(): void {
    taskLoop.add(this);
  }

  advance(now: number): 'took no time' | void {
    const { state } = this;
    switch (state.is) {
      case 'waiting':
      case 'trying':
      case 'overdue':
        return this.seekKeys(state, now);
      case 'refused':
        if (this.pendingReleases > 0 && now < this.ringsAt) return;
        return this.answerRefusal(state.error, now);
      case 'holding':
      case 'lingering':
        return this.watchHold(state, now);
      case 'releasing':
        this.awaitRelease(state, now);
        return this.hasToldNobody(state.holder) ? 'took no time' : undefined;
      case 'settled':
        return;
    }
  }

  // 1. It waits for its keys.

  /** Joins the queues at once, so that calls are served in the order in which they were made. */
  start(): void {
    const { state, spec, nesting } = this;
    if (!isWaiting(state)) return;
    const depthError = tooDeep(spec, nesting?.enclosing);
    if (depthError) return this.refuse(depthError);
    if (spec.signal?.aborted) return this.notify();
    this.joinQueues(state, this.since);
    this.enter(state, state.deadline);
    if (spec.signal) watchSignal(spec.signal, this);
    // These two can be refused before any queue has news for them.
    if (nesting?.scope || this.site.failsFast) this.notify();
  }

  /**
   * Joins the queues of the keys that it has not asked for yet.
   *
   * @param arrival The place of a lock whose grant was lost before the work began. It gets that back.
   */
  private joinQueues(state: Waiting, now: number, arrival = 0): void {
    const { keys } = this;
    const needsRefusals = state.is !== 'waiting' || keys.length > 1 || this.site.failsFast === true;
    for (
      let key = keys[this.keyLocks.length];
      key !== undefined;
      key = keys[this.keyLocks.length]
    ) {
      const keyLock = new KeyLock(key, this, this.queueFor(key), arrival);
      arrival = 0;
      // A first push would reserve room for 17, and most calls have one key.
      if (this.keyLocks.length === 0) this.keyLocks = [keyLock];
      else this.keyLocks.push(keyLock);
      keyLock.queue.join(keyLock);
      if (needsRefusals && isUndecided(keyLock)) keyLock.queue.poll(keyLock, now);
      if (keyLock.state.is === 'blocked' || this.takesOneByOne(state, now)) return;
    }
  }

  private queueFor(key: string): Queue {
    const { nesting, host } = this;
    const { secret, spendsOnSuccess = false } = this.spec;
    if (secret === undefined) return nesting?.queueFor(key) ?? host.keys;
    const ticket = { secret, isRevocable: spendsOnSuccess || nesting?.scope !== undefined };
    return new TicketSwap(ticket, () => nesting?.scopeQueueFor(key), host.keys, this.runtime);
  }

  /**
   * Two tries that ask for all of their keys at once can get one each, and both fail. If they ask in
   * sorted order, one is always ahead. When time runs short, a long list asks for the rest at once.
   */
  private takesOneByOne({ is }: Waiting, now: number): boolean {
    if (this.spec.secret !== undefined) return true;
    return is !== 'waiting' && now < this.since + this.wait + this.storeTime(FOR_ONE_BY_ONE);
  }

  private seekKeys(state: Waiting, now: number): void {
    const { spec, nesting } = this;
    const { signal } = spec;
    if (signal?.aborted)
      return this.refuse(cancelled(spec, 'its signal was aborted.', signal.reason));
    const isLastLook = state.is === 'overdue' && now >= state.deadline;
    const withKeys = this.progress(state, now);
    const progress = nesting ? nesting.check(withKeys, isLastLook, now) : withKeys;
    if (progress === 'held') return this.hold(now);
    if (progress !== 'undecided')
      return this.refuse(refused(spec, this, progress, nesting?.ownObstacle(progress.key)));
    if (isLastLook) return this.refuse(unavailable(spec, this.outage() ?? noAnswer()));
    if (now < state.deadline) return this.site.failsFast ? this.watchStore(state, now) : undefined;
    const next: Waiting =
      state.is === 'waiting'
        ? this.lastTry(state)
        : { is: 'overdue', deadline: now + this.storeTime(FOR_OVERDUE) };
    this.enter(next, next.deadline);
    if (next.is === 'trying') this.pollQueues(now);
  }

  private lastTry({ deadline }: Waiting): Waiting {
    return { is: 'trying', deadline: deadline + this.storeTime(FOR_TRYING) };
  }

  /**
   * Keeps the keys before the first busy one, and gives back those after it. Keys are sorted, so no call
   * waits while it holds a later key, and lists can't deadlock.
   */
  private progress(state: Waiting, now: number): Progress {
    while (!this.keyLocks.some(isUndecided)) {
      const gap = this.firstGap(now);
      const missing = gap === -1 ? undefined : this.keyLocks[gap];
      if (missing?.state.is === 'blocked') {
        const { obstacle } = missing.state;
        if (state.is !== 'waiting' || this.isFinal(obstacle)) return { key: missing.key, obstacle };
        this.drop(this.keyLocks.splice(gap + 1), now);
        break;
      }
      if (missing) this.drop(this.keyLocks.splice(gap), now);
      if (this.keyLocks.length === this.keys.length) return 'held';
      this.joinQueues(state, now, missing?.arrival);
    }
    return 'undecided';
  }

  /** The index of the first key that it has asked for and does not hold, or -1. */
  private firstGap(now: number): number {
    let index = 0;
    for (const keyLock of this.keyLocks) {
      if (keyLock.state.is !== 'held' || keyLock.lossAt(now) !== undefined) return index;
      index++;
    }
    return -1;
  }

  private isFinal(obstacle: Obstacle): boolean {
    if (obstacle.kind !== 'failed') return obstacle.kind !== 'busy';
    return obstacle.final === true || this.site.failsFast === true;
  }

  /** Asks each queue for a fresh answer. One that is on its way from the store still counts. */
  private pollQueues(now: number): void {
    for (const keyLock of this.keyLocks) {
      if (keyLock.state.is === 'held') continue;
      keyLock.state = UNDECIDED;
      keyLock.queue.poll(keyLock, now);
    }
  }

  requeue(key: string, now: number): void {
    const index = this.keyLocks.findIndex((one) => one.key === key && one.state.is !== 'held');
    if (index === -1) return;
    this.drop(this.keyLocks.splice(index), now);
    this.notify();
  }

  /** For a call that fails fast. A store need not answer during an outage, so the call looks for one itself. */
  private watchStore(state: Waiting, now: number): void {
    const outage = this.outage();
    if (outage) return this.refuse(unavailable(this.spec, outage));
    if (now >= this.ringsAt) this.pollQueues(now);
    if (now >= this.ringsAt || this.ringsAt > now + OUTAGE_CHECK)
      this.enter(state, Math.min(state.deadline, now + OUTAGE_CHECK));
  }

  missingKeys(): string[] {
    return this.keys.filter((_, index) => this.keyLocks[index]?.state.is !== 'held');
  }

  private outage(): Error | undefined {
    return this.missingKeys()
      .map((key) => this.runtime.store.outage(key))
      .find(Boolean);
  }

  private stopWaiting(): void {
    this.nesting?.end();
    this.nesting = undefined;
    if (this.spec.signal) unwatchSignal(this.spec.signal, this);
  }

  // 2. Either it is refused...

  cancel(why: string): void {
    if (isWaiting(this.state)) this.refuse(cancelled(this.spec, why));
  }

  private refuse(error: Error): void {
    const now = performance.now();
    const waitEndedAt = Math.min(now, this.since + this.wait);
    this.stopWaiting();
    this.enter({ is: 'refused', error }, waitEndedAt + this.storeTime(FOR_RELEASING));
    this.giveBack(now);
    this.notify();
  }

  private answerRefusal(error: Error, now: number): void {
    const handler = handlerFor(error, this.spec);
    const type = eventOf(error);
    this.spec.onEnd?.();
    if (error instanceof LockUnavailableError)
      this.runtime.reporter.write('unavailable', error.detail);
    if (type) this.emit(type, 'waited', now - this.since);
    if (!handler) this.resolve(Promise.reject(error));
    else this.resolve(this.caller.runInAsyncScope(() => Promise.resolve().then(handler)));
    this.settle();
  }

  // 3. ...or it holds the keys, and runs its work.

  private hold(now: number): void {
    const { spec, site, nesting } = this;
    const scope = (this.scope = nesting?.scope);
    const heldUntil = earlier(nesting?.enteredUntil, site.maxHold && now + site.maxHold);
    const holder = new Holder(this, spec.keys, now, heldUntil, nesting?.enclosing, scope);
    this.stopWaiting();
    // Keys that were given back during the wait say nothing about the work.
    this.worstRelease = DONE;
    this.needsAnswer = undefined;
    const lookAt = heldUntil ?? (site.isEndless ? Infinity : now + LONG_HOLD);
    this.enter({ is: 'holding', holder }, lookAt);
    if (this.minHold) for (const lease of this.leases()) lease.reserveUntil(now + this.minHold);
    scope?.keep(this, holder);
    if (spec.secret !== undefined) {
      const restoreTicket = this.setTicket(undefined);
      scope?.onFailure(restoreTicket);
      if (spec.spendsOnSuccess) this.restoreTicket = restoreTicket;
    }
    this.emit('acquired', 'waited', now - this.since);
    this.caller.runInAsyncScope(() => this.runWork(holder));
  }

  /** To be called in the caller's async context, which becomes the work's. */
  private runWork(holder: Holder): void {
    const { reporter, ownContext } = this.runtime;
    const { work, takeOver } = this.spec;
    const threw = (reason: unknown): void => this.finish(holder, { status: 'rejected', reason });
    const returned = (value: unknown): void => {
      const outcome = outcomeOf(value, this.site);
      const rest = outcome.status === 'rejected' ? takeOver?.(value, holder) : undefined;
      if (rest) rest.then(returned, threw);
      else this.finish(holder, outcome);
    };
    // Only listeners need the caller's async context from here on. Without any, let it be collected.
    this.caller = reporter.observed ? new AsyncResource('LockEvents') : ownContext;
    // It lasts only until `runInAsyncScope` returns. `context.run` would restore it once more, at a tenth of a call's cost.
    context.enterWith({ kind: 'holder', holder, scope: this.scope });
    try {
      // An ORM's query starts only when its `then` is called, so that must happen beneath the holder too.
      const running = Promise.resolve(work(holder));
      // Not its own `then`, which may have been replaced by one that throws or calls back twice.
      void Promise.prototype.then.call(running, returned, threw);
    } catch (error) {
      threw(error);
    }
  }

  private watchHold(state: Holding, now: number): void {
    const { holder } = state;
    this.checkHold(holder, now);
    const isLost = holder.lossReason !== undefined;
    const isLong = !isLost && state.is === 'holding' && now >= this.ringsAt;
    if (isLost || isLong) this.enter(state, Infinity);
    if (isLong) {
      const message = `${this.site.caller} has held ${quoteKeys(holder.keys)} for a minute. Set maxHold to bound such work.`;
      this.runtime.reporter.write('longHold', message);
    }
    if (state.is === 'lingering' && this.hasUnkept()) this.release(holder, undefined, now);
  }

  checkHold(holder: Holder, now: number): void {
    const { heldUntil } = holder;
    if (heldUntil !== undefined && now >= heldUntil && holder.running) {
      for (const keyLock of this.ownLocks()) keyLock.abandon('it ran past its maxHold');
    }
    let reason: string | undefined;
    for (const keyLock of this.keyLocks) reason ??= keyLock.lossAt(now);
    if (reason !== undefined) this.reportLoss(holder, reason, now);
  }

  private reportLoss(holder: Holder, reason: string, now: number): void {
    if (holder.lossReason !== undefined) return;
    holder.lossReason = reason;
    this.notify();
    this.scope?.noteLoss(holder);
    this.runtime.reporter.write('lost', holder.lostError().detail);
    this.caller.runInAsyncScope(() => holder.announceLoss());
    this.emit('lost', 'held', now - holder.since);
  }

  /** Tells the work that it has lost its keys. They stay taken until it ends or they expire. */
  abandon(reason: string): void {
    for (const keyLock of this.keyLocks) keyLock.abandon(reason);
  }

  keepWhile(promise: PromiseLike<unknown>, holder: Holder): void {
    const kept = this.ownLocks();
    const letGo = (): void => {
      if (--this.running === 0) holder.end();
      for (const keyLock of kept) keyLock.letGo();
    };
    this.running++;
    for (const keyLock of kept) keyLock.keepers++;
    Promise.resolve(promise).then(letGo, letGo);
  }

  answerEarly(result: unknown): Promise<unknown> {
    this.resolve(result);
    return new Promise((resolve) => (this.resolve = resolve));
  }

  enterThrough(inner: KeyLock, index: number): void {
    this.keyLocks.push(...this.keyLocks.splice(index, 1, inner));
  }

  detach(holder: Holder, duration: number): string {
    const secret = newSecret(this.leases()[0]?.token ?? '');
    // The handle may be older than the scope in which it is detached.
    const current = scopeIn(context.getStore());
    current?.keep(this, holder);
    const undo = this.setTicket({ secret, timeLeft: () => duration });
    for (const scope of new Set([current, this.scope])) scope?.onFailure(undo);
    return secret;
  }

  /** Has each release reserve its key for the ticket, or for none. Returns the function that undoes this. */
  private setTicket(ticket: PendingTicket | undefined): () => void {
    if (ticket) this.needsAnswer = 'for a ticket';
    const undos = this.leases().map((lease) => lease.setTicket(ticket));
    return () => undos.forEach((undo) => undo());
  }

  /** One for each key, in their order. */
  leases(): HeldLease[] {
    return this.ownLocks().flatMap(({ state }) => (state.is === 'held' ? state.lease : []));
  }

  /** Those that the work itself uses, without the ones that scopes keep. */
  private ownLocks(): KeyLock[] {
    return this.keyLocks.slice(0, this.keys.length);
  }

  // 4. It releases the keys, and answers its caller.

  private finish(holder: Holder, outcome: Outcome): void {
    const now = performance.now();
    const mustRunLoop = taskLoop.postpone();
    this.checkHold(holder, now);
    this.spec.onEnd?.();
    if (outcome.status === 'rejected' && this.restoreTicket) {
      this.restoreTicket();
      // Inner calls that still wait would keep the key, and so stop it from going back to the ticket.
      for (const keyLock of this.ownLocks()) keyLock.inner?.dismissWaiters(now);
    }
    holder.workEnded(now);
    if (--this.running === 0) holder.end();
    this.release(holder, outcome, now);
    if (mustRunLoop) taskLoop.run(this.hasToldNobody(holder) ? now : undefined);
  }

  /** Whether no listener can have run since the work ended, so that the clock need not be read again. */
  private hasToldNobody({ lossReason }: Holder): boolean {
    return (
      !this.runtime.reporter.observed &&
      lossReason === undefined &&
      this.worstRelease.kind === 'done'
    );
  }

  private release(holder: Holder, outcome: Outcome | undefined, now: number): void {
    this.giveBack(now);
    if (this.pendingReleases === 0) return this.answer(holder, outcome, now);
    const deadline = Math.min(now + this.storeTime(FOR_RELEASING), overrunAt(holder));
    this.enter({ is: 'releasing', holder, outcome, endedAt: now }, deadline);
  }

  /** Leaves every queue, and releases every key that nobody else keeps. */
  private giveBack(now: number): void {
    // Counting one extra keeps a release that ends at once from putting the call on the task loop.
    this.pendingReleases++;
    // It loops, because leaving the queue of a closed scope also frees the lock that the scope kept.
    while (this.hasUnkept()) {
      const all = this.keyLocks;
      const isAnyKept = all.some(isKept);
      this.keyLocks = isAnyKept ? all.filter(isKept) : NONE;
      this.drop(isAnyKept ? all.filter((keyLock) => !isKept(keyLock)) : all, now);
    }
    this.pendingReleases--;
  }

  private hasUnkept(): boolean {
    return !this.keyLocks.every(isKept);
  }

  private drop(keyLocks: readonly KeyLock[], now: number): void {
    for (const keyLock of keyLocks) {
      const { state } = keyLock;
      if (state.is === 'held') {
        this.pendingReleases++;
        if (state.lease.isInDoubt(now)) this.needsAnswer ??= 'to rule out a loss';
        state.grantor.release(keyLock, now);
      } else keyLock.queue.leave(keyLock);
    }
  }

  released(answer: LeaseAnswer): void {
    if (answer.kind !== 'done' && this.worstRelease.kind !== 'gone') this.worstRelease = answer;
    if (--this.pendingReleases === 0) this.notify();
  }

  private awaitRelease(state: Releasing, now: number): void {
    const { holder, outcome, endedAt } = state;
    const deadline = endedAt + this.storeTime(FOR_RELEASING);
    // Work that `keepWhile` stands for may still be running.
    if (holder.running) this.checkHold(holder, now);
    if (this.pendingReleases === 0 || now >= deadline) this.answer(holder, outcome, endedAt);
    else this.enter(state, Math.min(deadline, overrunAt(holder)));
  }

  private answer(holder: Holder, outcome: Outcome | undefined, endedAt: number): void {
    const release = this.releaseAnswer();
    const failure = release.kind === 'failed' ? release.cause : undefined;
    const isAnyKept = this.keyLocks.length > 0;
    if (release.kind === 'gone') this.reportLoss(holder, LEASE_GONE, endedAt);
    if (holder.lossReason === undefined) {
      if (failure) {
        const message = `The release of ${quoteKeys(holder.keys)} is unconfirmed: ${failure.message}`;
        this.runtime.reporter.write('releaseFailed', message);
      }
      if (!isAnyKept)
        this.emit(failure ? 'release-failed' : 'released', 'held', endedAt - holder.since);
    }
    const ticketFailure = this.needsAnswer === 'for a ticket' ? failure : undefined;
    if (outcome) this.resolve(answerAfter(outcome, holder, ticketFailure));
    if (this.onReleased && !this.hasUnkept()) this.onReleased();
    if (!isAnyKept) return this.settle();
    this.enter({ is: 'lingering', holder }, overrunAt(holder));
    this.notify();
  }

  /** The worst that the store has said, or has not said, about the releases. */
  private releaseAnswer(): LeaseAnswer {
    const isSilent = this.pendingReleases > 0 && this.worstRelease.kind !== 'gone';
    const answer = isSilent ? ({ kind: 'failed', cause: noAnswer() } as const) : this.worstRelease;
    return answer.kind === 'failed' && this.needsAnswer === 'to rule out a loss' ? GONE : answer;
  }

  whenReleased(): Promise<void> {
    const { onReleased } = this;
    return new Promise((resolve) => (this.onReleased = () => resolve(onReleased?.())));
  }

  private settle(): void {
    this.enter(SETTLED, Infinity);
    this.host.settled(this);
  }

  private enter(state: State, deadline: number): void {
    this.state = state;
    this.runtime.alarms.set(this, deadline);
  }

  private storeTime(part: number): number {
    return this.runtime.settings.storeTimeout * part;
  }

  private emit(type: LockEventType, measure: 'waited' | 'held', time: number): void {
    const { reporter } = this.runtime;
    if (!reporter.observed) return;
    const event = { type, keys: this.spec.keys, name: this.site.name, [measure]: time };
    this.caller.runInAsyncScope(() => reporter.emit(event));
  }
}

function isWaiting(state: State): state is Waiting {
  return state.is === 'waiting' || state.is === 'trying' || state.is === 'overdue';
}

function isUndecided({ state }: KeyLock): boolean {
  return state === UNDECIDED;
}

function isKept({ keepers }: KeyLock): boolean {
  return keepers > 0;
}

/** When work that still runs, and has not lost its keys yet, will be past its `maxHold`. */
function overrunAt({ running, lossReason, heldUntil }: Holder): number {
  return running && lossReason === undefined ? (heldUntil ?? Infinity) : Infinity;
}

function earlier(one: number | undefined, other: number | undefined): number | undefined {
  return one === undefined ? other : Math.min(one, other ?? one);
}

function noAnswer(): Error {
  return new Error('The server did not answer in time');
}
