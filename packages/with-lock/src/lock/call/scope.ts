import { LockLostError } from '../../errors.js';
import { quoteKeys } from '../../text.js';
import type { Pass } from '../guard/guard.js';
import { Claim } from '../queue/claim.js';
import { InnerQueue } from '../queue/inner-queue.js';
import type { Runtime } from '../runtime.js';
import type { Share } from '../share.js';
import type { Claims } from './claims.js';
import type { Frame } from './context.js';
import { context } from './context.js';
import { enclosingHolder } from './current-holder.js';
import type { Holder } from './holder.js';

type Outcome = PromiseSettledResult<unknown>;

/** The call that brought a key into a scope. */
export interface KeptCall {
  /** Resolves once the store has answered for each key that nobody keeps any longer. */
  released(): Promise<void>;
}

interface Kept {
  readonly claim: Claim;
  readonly gate: InnerQueue;
  readonly holder: Holder;
  readonly call: KeptCall;
  /** False while every call on the key has had `onLost: 'return'`. */
  lossMatters: boolean;
  /** That of the first call on the key that the guards admitted. */
  pass?: Pass | undefined;
}

/**
 * Keeps the keys that are taken beneath it until it closes. To the calls beneath it, a kept key
 * looks like that of a reentrant holder.
 *
 * An inner scope keeps its place in the outer one's queue in the same way. So two transactions
 * inside one scope still take turns, and an inner scope that outlives the outer keeps its keys.
 */
export class Scope {
  isOpen = true;
  private readonly kept = new Map<string, Kept>();
  /** Calls that wait elsewhere for a key. Once the scope keeps it, they must queue here instead. */
  private readonly expected = new Map<string, Claims[]>();

  /** Those that have lost their lock beneath it. */
  private readonly losers: Holder[] = [];
  /** What to take back if it fails: the making and the use of tickets, in their order. */
  private readonly undos: (() => void)[] = [];

  constructor(
    private readonly runtime: Runtime,
    private outer: Scope | undefined,
  ) {}

  /** The innermost open scope of this call chain. */
  static innermost(frame: Frame | undefined): Scope | undefined {
    return (frame?.scope as Scope | undefined)?.orOuter();
  }

  /** Runs the work beneath this scope, and then closes it. */
  async run<T>(work: () => T | PromiseLike<T>): Promise<T> {
    const frame: Frame = { kind: 'scope', enclosing: enclosingHolder(), scope: this };
    const [outcome] = await Promise.allSettled([context.run(frame, async () => work())]);
    await this.close(outcome);
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** Throws a `LockLostError` if a lock beneath it was lost. */
  assertHeld(): void {
    const losses = this.losses(performance.now());
    if (losses.length > 0) throw scopeLostError(losses, undefined);
  }

  noteLoss(holder: Holder): void {
    if (holder.site.onLost) return;
    for (const scope of this.chain(holder.runtime)) scope.losers.push(holder);
  }

  onFailure(undo: () => void): void {
    this.orOuter()?.undos.push(undo);
  }

  /** Lets go of its keys, and resolves after their release. Rejects if one was lost. */
  private async close(outcome: PromiseSettledResult<unknown>): Promise<void> {
    const now = performance.now();
    const kept = [...this.kept.values()];
    const losses = this.losses(now);
    this.isOpen = false;
    // A job that starts its next run from inside a scope must not keep all its forebears.
    this.outer = this.outer?.orOuter();
    this.kept.clear();
    this.expected.clear();
    this.losers.length = 0;
    const undos = this.undos.splice(0);
    if (outcome.status === 'fulfilled' && losses.length === 0) this.outer?.undos.push(...undos);
    else for (const undo of undos.reverse()) undo();
    for (const { gate } of kept) gate.dismissWaiters(now);
    for (const { claim } of kept) claim.letGo();
    const freed = kept.filter(({ claim }) => claim.keepers === 0);
    await Promise.all([...new Set(freed.map(({ call }) => call))].map((call) => call.released()));
    // The store may have said only now that a lease was gone.
    losses.push(...kept.flatMap(({ holder, lossMatters }) => (lossMatters ? lossOf(holder) : [])));
    if (losses.length > 0) throw scopeLostError(losses, outcome);
  }

  /** Where a call enters the key, if this scope or an outer one keeps it. */
  keeperOf(key: string, runtime: Runtime): KeeperOfKey | undefined {
    for (const scope of this.chain(runtime)) {
      const kept = scope.kept.get(key);
      if (kept) return { scope, gate: kept.gate, share: kept.claim.claimant.terms.share };
    }
    return undefined;
  }

  /** Notes a call that is about to wait elsewhere for the key, in each scope that may yet take it. */
  expect(key: string, claims: Claims, runtime: Runtime): void {
    for (const { kept, expected } of this.chain(runtime)) {
      if (kept.has(key)) return;
      if (expected.get(key)?.push(claims) === undefined) expected.set(key, [claims]);
    }
  }

  isWithin(scope: Scope): boolean {
    return this.chain(scope.runtime).includes(scope);
  }

  /** Has each open scope of the chain, outermost first, keep the keys of a call whose work is about to start. */
  keep(claims: Claims, holder: Holder, call: KeptCall, runtime: Runtime): void {
    this.outer?.orOuter()?.keep(claims, holder, call, runtime);
    if (!this.isOpen || this.runtime !== runtime) return;
    for (const [index, key] of claims.keys.entries()) {
      const kept = this.kept.get(key) ?? this.take(claims, index, holder, call);
      if (kept) kept.lossMatters ||= holder.site.onLost === undefined;
      if (kept && holder.pass?.isReader === false) kept.pass ??= holder.pass.keptBy(this);
    }
  }

  /** The passes of the keys that this scope and the open ones around it keep. */
  passes(): Pass[] {
    const own = [...this.kept.values()].flatMap(({ pass }) => pass ?? []);
    return [...own, ...(this.outer?.orOuter()?.passes() ?? [])];
  }

  /** The call's claim stays with the scope, and the call enters the key as a later one would. */
  private take(claims: Claims, index: number, holder: Holder, call: KeptCall): Kept | undefined {
    const claim = claims.all[index];
    if (claim?.state.is !== 'held') return undefined;
    const { key } = claim;
    const gate = (claim.inner = new InnerQueue(claim, claim.state, this.runtime, true));
    const entry = new Claim(key, claims, gate);
    const kept = { claim, gate, holder, call, lossMatters: false };
    claim.keepers++;
    gate.seat(entry, holder.since);
    claims.enterThrough(entry, index);
    this.kept.set(key, kept);
    for (const waiting of this.expected.get(key) ?? []) waiting.claimAgain(key, holder.since);
    this.expected.delete(key);
    return kept;
  }

  /** The open scopes of one app, from this one outwards. */
  private chain(runtime: Runtime): Scope[] {
    const chain: Scope[] = [];
    for (let scope = this.orOuter(); scope; scope = scope.outer?.orOuter()) {
      if (scope.runtime === runtime) chain.push(scope);
    }
    return chain;
  }

  private orOuter(): Scope | undefined {
    if (this.isOpen) return this;
    while (this.outer?.isOpen === false) this.outer = this.outer.outer;
    return this.outer;
  }

  private losses(now: number): Loss[] {
    const ofKeys = [...this.kept.values()].flatMap(({ claim, holder, lossMatters }) => {
      const reason = lossMatters ? claim.lossAt(now) : undefined;
      return reason === undefined ? [] : { keys: holder.keys, reason };
    });
    return [...ofKeys, ...this.losers.flatMap(lossOf)];
  }
}

interface Loss {
  readonly keys: readonly string[];
  readonly reason: string;
}

function lossOf({ keys, lossReason }: Holder): Loss[] {
  return lossReason === undefined ? [] : [{ keys, reason: lossReason }];
}

function scopeLostError(losses: readonly Loss[], outcome: Outcome | undefined): LockLostError {
  const keys = [...new Set(losses.flatMap((loss) => loss.keys))].sort();
  const detail = `A scope lost the lock on ${quoteKeys(keys)}: ${losses[0]?.reason}.`;
  return new LockLostError({ keys, detail, outcome });
}

export interface KeeperOfKey {
  readonly scope: Scope;
  readonly gate: InnerQueue;
  readonly share: Share | undefined;
}
