import { AsyncResource } from 'node:async_hooks';
import { commonSpelling } from '../../keys/spellings.js';
import { closedGate, type Gate } from '../queue/claim.js';
import type { InnerQueue } from '../queue/inner-queue.js';
import type { KeyQueues } from '../queue/key-queue.js';
import { TicketGate, type TicketRoutes } from '../queue/ticket-gate.js';
import type { Runtime, Terms } from '../runtime.js';
import { covers } from '../share.js';
import { CallbackAlarm, type Alarm } from '../support/alarms.js';
import type { Approach, Claims } from './claims.js';
import { context } from './context.js';
import { holderIn } from './current-holder.js';
import { firstRunning, type Holder } from './holder.js';
import { behindOwnCaller, behindOwnTransaction } from './refusals.js';
import type { CallSpec } from './spec.js';
import { Scope } from './scope.js';
import type { TransactionWatch } from './transaction-watch.js';
import { scopeOfUnawaited } from './transaction.js';

const OWN_CALLER_PATIENCE = 1000;
const ASKS_TOO_MUCH = closedGate({ kind: 'excess' });

/** Parts of `storeTimeout`. They add up to less than one, so that a late timer keeps the promise. */
const FOR_TRYING = 0.7;
const FOR_OVERDUE = 0.2;
const FOR_ONE_BY_ONE = 0.1;

/** The states of a call that does not have all of its keys yet. */
export class Wait implements Approach, TicketRoutes {
  /**
   * - `waiting`: in the queue, until its `wait` ends.
   * - `trying`: the next verdict is the last.
   * - `overdue`: no verdict has come. It gets a little more time, in case this process was paused.
   */
  is: 'waiting' | 'trying' | 'overdue' = 'waiting';
  deadline: number;
  readonly since = performance.now();
  /** The caller's async context. The grant arrives in somebody else's. */
  readonly context = new AsyncResource('Lock');
  readonly enclosing: Holder | undefined;
  readonly scope: Scope | undefined;
  /** The scope in which it was made. It differs from `scope` if the call is no part of that one. */
  private readonly madeIn: Scope | undefined;
  /** Set if it is made in a scope, which may be a transaction. */
  transactions: TransactionWatch | undefined = undefined;
  /** The earliest end of a `maxHold` among the holders whose keys it enters. */
  private enteredUntil: number | undefined = undefined;
  private warning: Alarm | undefined = undefined;

  constructor(
    readonly spec: CallSpec,
    private readonly terms: Terms,
    private readonly runtime: Runtime,
    readonly queues: KeyQueues,
  ) {
    const frame = context.getStore();
    this.enclosing = holderIn(frame);
    const scope = Scope.innermost(frame);
    this.scope = scope && this.outlivesCallerIn(scope) ? scopeOfUnawaited(scope) : scope;
    this.madeIn = frame?.scope as Scope | undefined;
    this.deadline = this.since + terms.wait;
    if (terms.wait === 0) this.moveOn(this.since);
  }

  get isTry(): boolean {
    return this.is !== 'waiting';
  }

  get isRevocable(): boolean {
    return this.spec.spendsOnSuccess === true || this.scope !== undefined;
  }

  /** Enters the next state. Returns false after the last. */
  moveOn(now: number): boolean {
    const { storeTimeout } = this.runtime.settings;
    if (this.is === 'overdue') return false;
    this.deadline = this.isTry
      ? now + storeTimeout * FOR_OVERDUE
      : this.deadline + storeTimeout * FOR_TRYING;
    this.is = this.isTry ? 'overdue' : 'trying';
    return true;
  }

  /**
   * Two tries that ask for all of their keys at once can get one each, and both fail. In sorted
   * order, one is always ahead. When time runs short, a long list asks for the rest at once.
   */
  takesOneByOne(now: number): boolean {
    const { storeTimeout } = this.runtime.settings;
    if (this.spec.secret !== undefined) return true;
    return this.isTry && now < this.since + this.terms.wait + storeTimeout * FOR_ONE_BY_ONE;
  }

  /** Says why the call may never get the key, if its own caller or transaction has that. */
  ownObstacle(key: string): string | undefined {
    const { site } = this.spec;
    const holder = this.enclosing?.holderOf(key, this.runtime);
    if (holder?.running && !holder.site.reentrant) return behindOwnCaller(site, holder.site);
    return this.isKeptFromUs(key) ? behindOwnTransaction(site) : undefined;
  }

  /** The key's own queue, unless an enclosing holder or scope lets the call in. The innermost counts. */
  gateFor(key: string, claims: Claims): Gate {
    const { runtime, queues } = this;
    const { secret } = this.spec;
    if (secret !== undefined) return new TicketGate(secret, runtime, this);
    if (!this.enclosing && !this.madeIn) return queues.queueFor(key);
    const holder = this.ownCaller(key);
    const keeper = this.scope?.keeperOf(key, runtime);
    const { share } = this.terms;
    this.scope?.expect(key, claims, runtime);
    if (!covers(holder?.terms.share, share) || !covers(keeper?.claim.claimant.terms.share, share))
      return ASKS_TOO_MUCH;
    const isInnermost = !keeper || (holder?.scope as Scope | undefined)?.isWithin(keeper.scope);
    const inner = isInnermost ? holder?.innerGate(key) : undefined;
    if (holder?.site.reentrant) this.enteredUntil = earlier(this.enteredUntil, holder.heldUntil);
    if (!inner && this.ownObstacle(key)) this.warning ??= this.warnSoon(key);
    return inner ?? keeper?.gate ?? queues.queueFor(key);
  }

  scopeGateFor(key: string): InnerQueue | undefined {
    return this.scope?.keeperOf(key, this.runtime)?.gate;
  }

  /** When work that starts now would have run past its own `maxHold`, or that of a holder it entered. */
  heldUntil(now: number): number | undefined {
    const { maxHold } = this.spec.site;
    return earlier(this.enteredUntil, maxHold && now + maxHold);
  }

  /** Whether a holder or a scope waits for this call to end. */
  get isNested(): boolean {
    return firstRunning(this.enclosing) !== undefined || this.madeIn?.orOuter() !== undefined;
  }

  end(): void {
    this.transactions?.end();
    if (this.warning) this.runtime.alarms.clear(this.warning);
  }

  /** Whether the call can start only after its own caller has ended. The caller then can't be awaiting it. */
  private outlivesCallerIn(scope: Scope): boolean {
    return this.spec.keys.some((key) => {
      const holder = this.enclosing?.holderOf(commonSpelling(key), this.runtime);
      return (
        holder?.running && holder.scope === scope && !holder.site.reentrant && !holder.terms.share
      );
    });
  }

  /** The enclosing call that holds the key, unless it has it through a transaction that this call has left. */
  private ownCaller(key: string): Holder | undefined {
    const { runtime } = this;
    let holder = this.enclosing?.holderOf(key, runtime);
    while (holder?.running) {
      const keeper = (holder.scope as Scope | undefined)?.keeperOf(key, runtime);
      if (!keeper || this.scope?.isWithin(keeper.scope)) return holder;
      holder = holder.enclosing?.holderOf(key, runtime);
    }
    return undefined;
  }

  private isKeptFromUs(key: string): boolean {
    const { madeIn, scope, runtime } = this;
    const keeper = madeIn?.keeperAround(key, runtime);
    return keeper !== undefined && !scope?.isWithin(keeper);
  }

  private warnSoon(key: string): Alarm {
    const { alarms, reporter } = this.runtime;
    const warning = new CallbackAlarm(() => {
      const obstacle = this.ownObstacle(key);
      if (obstacle) reporter.write('behindOwnCaller', obstacle);
    });
    alarms.set(warning, this.since + OWN_CALLER_PATIENCE);
    return warning;
  }
}

function earlier(one: number | undefined, other: number | undefined): number | undefined {
  return one === undefined ? other : Math.min(one, other ?? one);
}
