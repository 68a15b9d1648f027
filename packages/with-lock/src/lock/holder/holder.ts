import { inspect } from 'node:util';
import { LockLostError } from '../../common/errors.js';
import { ignore } from '../../common/ignore.js';
import { quote, quoteKeys } from '../../common/text.js';
import { commonSpelling } from '../../keys/spellings.js';
import { InnerQueue } from '../key/inner-queue.js';
import type { HeldLease, KeyCall, KeyLock, Queue } from '../key/key-lock.js';
import type { Share } from '../store/store.js';
import type { CallSite, Runtime } from '../support/runtime.js';
import { guardedController } from '../support/signals.js';
import { FencedWork } from './fenced-work.js';
import type { HeldLock } from './held-lock.js';

/** The call behind a holder. */
export interface HolderCall extends KeyCall {
  readonly site: CallSite;
  readonly runtime: Runtime;
  /** One for each of its keys, in their order. Those that scopes keep for it follow. */
  readonly keyLocks: readonly KeyLock[];
  /** Reports a loss that the clock shows. */
  checkHold(holder: Holder, now: number): void;
  keepWhile(promise: PromiseLike<unknown>, holder: Holder): void;
  answerEarly(result: unknown): Promise<unknown>;
  /** Has the release reserve the keys for a new ticket, whose secret it gives. */
  detach(holder: Holder, duration: number): string;
  leases(): HeldLease[];
}

/** The scope that a holder runs in, as far as the calls beneath that holder must know it. */
export interface HolderScope {
  /** This scope or the next one around it that keeps the key. */
  keeperOf(key: string, app: Runtime): HolderScope | undefined;
  isWithin(scope: HolderScope): boolean;
}

/** A call that has all of its keys, as its work and the calls beneath it see it. */
export class Holder implements HeldLock {
  readonly site: CallSite;
  readonly runtime: Runtime;
  readonly ttl: number;
  readonly wait: number;
  readonly share: Share | undefined;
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

  /**
   * @param keys As its caller wrote them.
   * @param heldUntil The end of its `maxHold`, or of that of a holder whose keys it entered.
   */
  constructor(
    call: HolderCall,
    readonly keys: readonly string[],
    readonly since: number,
    public heldUntil: number | undefined,
    public enclosing: Holder | undefined,
    readonly scope: HolderScope | undefined,
  ) {
    const { keyLocks } = call;
    this.call = call;
    this.site = call.site;
    this.runtime = call.runtime;
    this.ttl = call.ttl;
    this.wait = call.wait;
    this.share = call.share;
    this.depth = enclosing ? (firstRunning(enclosing)?.depth ?? 0) + 1 : 1;
    this.taken = call.keys;
    this.fences = keyLocks.length === 1 ? fenceOfKey(keyLocks[0]) : keyLocks.map(fenceOfKey);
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

  /** Throws a `LockLostError` if it is known to be lost, unless it has `onLost: 'return'`. */
  assertNotLost(): void {
    this.noticeLoss();
    if (this.lossReason !== undefined && !this.site.onLost) throw this.lostError();
  }

  /** Keeps the keys until the promise settles, even if the work ends first and its caller is answered. */
  keepWhile(promise: PromiseLike<unknown>): void {
    this.call?.keepWhile(promise, this);
  }

  /** Gives its caller this result while the work still runs. Returns the promise of what the caller would have got. */
  answerEarly(result: unknown): Promise<unknown> {
    return this.call?.answerEarly(result) ?? Promise.resolve();
  }

  /** Has its keys stay taken for that long from now, as a `minHold` does from the grant. */
  reserveFor(time: number): void {
    for (const lease of this.call?.leases() ?? []) lease.reserveUntil(performance.now() + time);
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
    return (this.fenced ??= new FencedWork(
      this.call?.keyLocks.slice(0, this.taken.length) ?? [],
      this,
    ));
  }

  /** Aborts the signal, although the lock is still held. */
  interrupt(reason: unknown): void {
    this.getController().abort(reason);
  }

  /** Gives the secret of a ticket for its keys, or nothing if they are lost. The work must end next. */
  detach(duration: number): string | undefined {
    if (this.share)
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

  /**
   * Where calls beneath it wait for the key, if it lets them in.
   *
   * A reader lets other readers in at once, ahead of all who wait. Behind a waiting writer they would
   * deadlock: the writer waits for this holder, and this holder for them.
   */
  innerQueue(key: string): Queue | undefined {
    const own = this.call?.keyLocks[this.taken.indexOf(key)];
    if (own?.state.is !== 'held') return undefined;
    if (this.site.reentrant)
      return (own.inner ??= new InnerQueue(own, own.state, 'a reentrant holder', this.runtime));
    if (this.share?.limit !== Infinity) return undefined;
    const { grantor } = own.state;
    const join = (reader: KeyLock): void => grantor.admit(reader, performance.now());
    const isLost = own.lossAt(performance.now()) !== undefined;
    return isLost ? undefined : { join, poll: ignore, leave: ignore };
  }

  announceLoss(): void {
    if (this.controller?.signal.aborted === false) this.controller.abort(this.lostError());
  }

  workEnded(now: number): void {
    this.workEndedAt = now;
    const queriesDone = this.fenced?.whenQueriesDone(now);
    if (queriesDone) this.keepWhile(queriesDone);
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
    if (this.share) {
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

function fenceOfKey(keyLock: KeyLock | undefined): number {
  return keyLock?.state.is === 'held' ? keyLock.state.fence : Number.NaN;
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
