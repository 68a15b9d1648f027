import { inspect } from 'node:util';
import { LockLostError } from '../../errors.js';
import { commonSpelling } from '../../keys/spellings.js';
import { quote, quoteKeys } from '../../text.js';
import { FencedWork } from '../guard/fenced-work.js';
import type { HeldLock } from '../held-lock.js';
import { BesideGate } from '../queue/beside-gate.js';
import type { Claim, Gate } from '../queue/claim.js';
import { InnerQueue } from '../queue/inner-queue.js';
import type { CallSite, Runtime, Terms } from '../runtime.js';
import { guardedController } from '../support/signals.js';
import type { Claims } from './claims.js';
import type { Frame } from './context.js';

/** The call behind a holder. */
export interface HolderCall {
  readonly claims: Claims;
  /** Reports a loss that the clock shows. */
  checkHold(holder: Holder, now: number): void;
  keepWhile(promise: PromiseLike<unknown>, holder: Holder): void;
  /** Has the release leave the keys to a new ticket, whose secret it gives. */
  detach(holder: Holder, duration: number): string;
}

/** A call that has all of its keys, as its work and its inner calls see it. */
export class Holder implements HeldLock, Frame {
  readonly kind = 'holder';
  readonly terms: Terms;
  lossReason: string | undefined = undefined;
  /** When the work itself returned or threw. */
  workEndedAt = Infinity;
  private fenced: FencedWork | undefined = undefined;
  /** Dropped when the work ends, so that a job that starts its next run does not keep all earlier runs in memory. */
  private call: HolderCall | undefined;
  /** How many holders run in its chain, itself too. It may count some that have ended since. */
  private depth: number;
  private controller: AbortController | undefined = undefined;
  /** Its keys, and the common spelling of each. */
  private readonly taken: readonly string[];
  /** One for each key that it has taken. A lone key's needs no array. */
  private readonly fences: number | readonly number[];

  /** @param heldUntil The end of its `maxHold`, or of that of a holder whose keys it entered. */
  constructor(
    readonly keys: readonly string[],
    readonly since: number,
    public heldUntil: number | undefined,
    call: HolderCall,
    readonly runtime: Runtime,
    public enclosing: Holder | undefined,
    readonly scope: object | undefined,
  ) {
    this.call = call;
    this.depth = enclosing ? (firstRunning(enclosing)?.depth ?? 0) + 1 : 1;
    const { keys: taken, terms, all } = call.claims;
    this.taken = taken;
    this.terms = terms;
    this.fences = taken.length === 1 ? fenceOfClaim(all[0]) : all.map(fenceOfClaim);
  }

  get site(): CallSite {
    return this.terms.site;
  }

  get ttl(): number {
    return this.terms.ttl;
  }

  get running(): boolean {
    return this.call !== undefined;
  }

  get fence(): number {
    if (this.keys.length === 1) return this.fenceAt(0);
    throw new TypeError('A lock on several keys has a fence for each. Use fenceOf(key).');
  }

  fenceOf(key: string): number {
    const common = commonSpelling(key);
    const holder = this.holderOf(common, this.runtime);
    if (holder && (holder === this || holder.running))
      return holder.fenceAt(holder.taken.indexOf(common));
    throw new TypeError(
      `No fence for ${quote(key)}: this call holds ${quoteKeys(this.keys)}, and no enclosing call holds it.`,
    );
  }

  get signal(): AbortSignal {
    this.noticeLoss();
    const { signal } = this.getController();
    if (this.lossReason !== undefined) this.announceLoss();
    return signal;
  }

  /** Looks at the clock, which may show a loss before any timer has fired. */
  noticeLoss(): void {
    this.call?.checkHold(this, performance.now());
  }

  assertHeld(): void {
    this.noticeLoss();
    if (this.lossReason !== undefined || !this.running) throw this.lostError();
  }

  /** Throws a `LockLostError` if it is known to be lost, unless its work's result counts even so. */
  assertNotLost(): void {
    this.noticeLoss();
    if (this.lossReason !== undefined && !this.site.onLost) throw this.lostError();
  }

  /** Keeps the keys until the promise settles, even if the work ends first and its caller is answered. */
  keepWhile(promise: PromiseLike<unknown>): void {
    this.call?.keepWhile(promise, this);
  }

  /** Has its keys stay taken for that long from now, as a `minHold` does from the grant. */
  keepFor(time: number): void {
    for (const lease of this.call?.claims.leases() ?? []) lease.keepUntil(performance.now() + time);
  }

  /** This holder as seen from inside another call chain: the same keys, with that chain's locks around them. */
  beneath(enclosing: Holder | undefined): Holder {
    if (!enclosing) return this;
    const view = Object.create(this) as Holder;
    return Object.assign(view, {
      enclosing,
      noticeLoss: () => this.noticeLoss(),
      fencedWork: () => this.fencedWork(),
    });
  }

  /** What the fence knows it by. It is made at the first statement, so other holders pay nothing for it. */
  fencedWork(): FencedWork {
    return (this.fenced ??= new FencedWork(this.call?.claims.own() ?? [], this));
  }

  /** Aborts the signal, although the lock is still held. */
  interrupt(reason: unknown): void {
    this.getController().abort(reason);
  }

  /** Gives the secret of a ticket for its keys, or nothing if they are lost. The work must end next. */
  detach(duration: number): string | undefined {
    if (this.terms.share)
      throw new TypeError('Only a plain lock can be detached, not one with a limit or a mode.');
    if (this.taken.some((key) => this.enclosing?.holderOf(key, this.runtime)?.running)) {
      throw new TypeError("A key that an enclosing call holds can't be detached.");
    }
    this.noticeLoss();
    return this.lossReason === undefined ? this.call?.detach(this, duration) : undefined;
  }

  /** What loggers and `JSON.stringify` show in place of the engine's internals. */
  toJSON(): { keys: readonly string[] } {
    return { keys: this.keys };
  }

  [inspect.custom](): object {
    return this.toJSON();
  }

  /** The innermost call of this chain, running or not, that took the key in the same app. */
  holderOf(key: string, runtime: Runtime): Holder | undefined {
    return innermost(this, (holder) => holder.runtime === runtime && holder.taken.includes(key));
  }

  isAsDeepAs(limit: number): boolean {
    if (this.depth < limit) return false;
    this.depth = 0;
    for (let outer = firstRunning(this); outer; outer = firstRunning(outer.enclosing)) this.depth++;
    return this.depth >= limit;
  }

  /** Where its inner calls enter the key, if it lets them. A reader always lets other readers in. */
  innerGate(key: string): Gate | undefined {
    const claim = this.call?.claims.all[this.taken.indexOf(key)];
    if (claim?.state.is !== 'held') return undefined;
    if (this.site.reentrant)
      return (claim.inner ??= new InnerQueue(claim, claim.state, this.runtime, false));
    const isReading =
      this.terms.share?.limit === Infinity && claim.lossAt(performance.now()) === undefined;
    return isReading ? new BesideGate(claim.gate, claim.state) : undefined;
  }

  announceLoss(): void {
    if (this.controller?.signal.aborted === false) this.controller.abort(this.lostError());
  }

  workEnded(now: number): void {
    this.workEndedAt = now;
    const arrivals = this.fenced?.arrivals(now);
    if (arrivals) this.keepWhile(arrivals);
  }

  end(): void {
    this.call = this.fenced = undefined;
    this.enclosing &&= firstRunning(this.enclosing);
  }

  lostError(outcome?: PromiseSettledResult<unknown>): LockLostError {
    const reason = this.lossReason ?? 'it has been released';
    const detail = `${this.site.caller} lost the lock on ${quoteKeys(this.keys)}: ${reason}.`;
    return new LockLostError({ keys: this.keys, detail, outcome });
  }

  private fenceAt(index: number): number {
    if (this.terms.share) {
      throw new TypeError(
        'A lock with a limit or a mode has no fence, because its holders run side by side.',
      );
    }
    return typeof this.fences === 'number' ? this.fences : (this.fences[index] ?? Number.NaN);
  }

  private getController(): AbortController {
    return (this.controller ??= guardedController(this.runtime.reporter.listenerFailed));
  }
}

function fenceOfClaim(claim: Claim | undefined): number {
  return claim?.state.is === 'held' ? claim.state.fence : Number.NaN;
}

function isRunning({ running }: Holder): boolean {
  return running;
}

export function innermost(
  from: Holder | undefined,
  matches: (holder: Holder) => boolean,
): Holder | undefined {
  let holder = from;
  while (holder && !matches(holder)) holder = holder.enclosing;
  return holder;
}

export function firstRunning(from: Holder | undefined): Holder | undefined {
  return innermost(from, isRunning);
}
