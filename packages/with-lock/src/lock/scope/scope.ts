import { LockLostError } from '../../common/errors.js';
import { quoteKeys } from '../../common/text.js';
import type { HeldKey } from '../holder/held-key.js';
import type { Holder, HolderScope } from '../holder/holder.js';
import type { Outcome } from '../holder/outcomes.js';
import type { KeyCall } from '../key/key-lock.js';
import { isLimited } from '../store/share.js';
import type { Runtime } from '../support/runtime.js';
import { KeptKeys, type KeptCall, type KeptKey } from './kept-keys.js';
import type { Snapshot } from './snapshot.js';

interface Loss {
  readonly keys: readonly string[];
  readonly reason: string;
}

/**
 * Keeps the keys that are taken beneath it until it closes. To the calls beneath it, a kept key
 * looks like that of a reentrant holder.
 *
 * An inner scope keeps its place in the outer one's queue in the same way. So two transactions
 * inside one scope still exclude each other, and an inner scope that outlives the outer keeps its keys.
 */
export class Scope implements HolderScope {
  isOpen = true;
  /** From when no work may start beneath it, because the time of its transaction is up. */
  deadline = Infinity;
  /** On MySQL, the snapshots of the database transactions that were begun in it and are still open. */
  snapshots: Set<Snapshot> | undefined = undefined;
  // Most scopes are transactions that take no lock, so these three are made when first needed.
  private keysByApp: Map<Runtime, KeptKeys> | undefined = undefined;
  /** The holders that have lost their lock beneath it. */
  private losers: Holder[] | undefined = undefined;
  /** If it fails, the tickets that were made in it become void, and those that were used are good again. */
  private undos: (() => void)[] | undefined = undefined;

  /**
   * @param app Whose keys it keeps.
   * @param outer The next scope around it that keeps them too.
   * @param parent The scope in which it began. That is `outer`, except for a transaction that begins inside another and is no part of it.
   */
  constructor(
    private readonly app: Runtime | 'every app' | 'no app',
    private outer: Scope | undefined,
    private parent: Scope | undefined,
  ) {}

  /** The innermost open scope, from this one outwards, that the code which runs now is part of. */
  innermostOpen(): Scope | undefined {
    return this.orOuter()?.ofCaller();
  }

  /** Throws a `LockLostError` if a lock was lost beneath it, or beneath a scope that it is part of. */
  assertHeld(): void {
    const losses = this.losses();
    if (losses.length > 0) throw scopeLostError(losses, undefined);
    this.outer?.orOuter()?.assertHeld();
  }

  noteLoss(holder: Holder): void {
    if (holder.site.onLost) return;
    for (const scope of this.chain(holder.runtime)) (scope.losers ??= []).push(holder);
  }

  onFailure(undo: () => void): void {
    const [innermost] = this.chain();
    if (innermost) (innermost.undos ??= []).push(undo);
  }

  /** This scope or the next one around it that keeps the key. */
  keeperOf(key: string, app: Runtime): Scope | undefined {
    return this.chain(app).find((scope) => scope.keptKey(key, app));
  }

  keptKey(key: string, app: Runtime): KeptKey | undefined {
    return this.keysByApp?.get(app)?.byKey.get(key);
  }

  /** Like `keeperOf`, but it also looks at the transactions that this scope began in and is no part of. */
  keeperAround(key: string, app: Runtime): Scope | undefined {
    return this.keptKey(key, app) ? this : this.parent?.keeperAround(key, app);
  }

  /** Notes that a call waits for the key outside these scopes. If one of them gets the key first, the call moves in. */
  expect(key: string, call: KeyCall, app: Runtime): void {
    if (isLimited(call.share)) return;
    for (const scope of this.chain(app)) {
      const keys = scope.keysOf(app);
      if (keys.byKey.has(key)) return;
      keys.expect(key, call);
    }
  }

  isWithin(scope: HolderScope): boolean {
    return this.chain().some((one) => one === scope);
  }

  /**
   * Has each open scope of the chain, outermost first, keep the keys of a call whose work is about to
   * start. The permits of a limit guard a capacity and no data, so they are not kept.
   */
  keep(call: KeptCall, holder: Holder): void {
    if (isLimited(holder.share)) return;
    const app = holder.runtime;
    for (const scope of this.chain(app).reverse()) scope.keysOf(app).keep(call, holder);
  }

  /** The fenced keys that this scope and the open ones around it keep, in lists that only grow. */
  fencedKeys(): (readonly HeldKey[])[] {
    const lists: (readonly HeldKey[])[] = [];
    for (const { keysByApp } of this.chain())
      for (const { fenced } of keysByApp?.values() ?? []) if (fenced.length > 0) lists.push(fenced);
    return lists;
  }

  /** Has those who wait for its keys choose a queue anew. */
  dismissWaiters(): void {
    for (const { queue } of this.kept()) queue.dismissWaiters(performance.now());
  }

  /** Stops or starts letting calls in, in each inner scope that has one of its keys. */
  pauseInnerScopes(isPaused: boolean): void {
    for (const { queue } of this.kept()) queue.pauseScopesWithin(isPaused, performance.now());
  }

  /**
   * Lets go of its keys. Unless it had no lock, it gives a promise of their release, which rejects
   * if one was lost.
   *
   * @param isTransaction A commit can't be undone, so its tickets stay as they are even if a lock was lost, or an outer scope fails.
   */
  close(outcome: Outcome, isTransaction: boolean): Promise<void> | undefined {
    const [kept, losses, undos] = [this.kept(), this.losses(), this.undos ?? []];
    this.leave(this.outer);
    const hasFailed = outcome.status === 'rejected' || (losses.length > 0 && !isTransaction);
    if (hasFailed) for (const undo of undos.reverse()) undo();
    else if (!isTransaction) for (const undo of undos) this.onFailure(undo);
    return kept.length + losses.length > 0 ? letGo(kept, losses, outcome) : undefined;
  }

  /** Ends it. Code that still runs beneath it is beneath `next` from now on. */
  leave(next: Scope | undefined): void {
    this.isOpen = false;
    // A job that starts its next run from inside a scope must not keep all earlier scopes in memory.
    this.outer = next?.orOuter();
    this.parent = this.keysByApp = this.losers = this.undos = this.snapshots = undefined;
  }

  /** This scope if it is open, or else the next outer one that is. */
  orOuter(): Scope | undefined {
    if (this.isOpen) return this;
    while (this.outer?.isOpen === false) this.outer = this.outer.outer;
    return this.outer;
  }

  /** The open scopes from this one outwards that keep keys, of one app if it is given. */
  chain(app?: Runtime): Scope[] {
    const keeps = (scope: Scope): boolean =>
      scope.app === 'every app' || (app ? scope.app === app : scope.app !== 'no app');
    return this.ancestry().filter(keeps);
  }

  /** All open scopes from this one outwards. */
  ancestry(): Scope[] {
    const scopes: Scope[] = [];
    for (let scope = this.orOuter(); scope; scope = scope.outer?.orOuter()) scopes.push(scope);
    return scopes;
  }

  /** The innermost scope, from this open one outwards, that the code which runs now has not left. */
  protected ofCaller(): Scope | undefined {
    const outer = this.outer?.orOuter();
    const outerOfCaller = outer?.ofCaller();
    return outerOfCaller === outer ? this : outerOfCaller;
  }

  protected keysOf(app: Runtime): KeptKeys {
    const byApp = (this.keysByApp ??= new Map<Runtime, KeptKeys>());
    const keys = byApp.get(app) ?? new KeptKeys(this);
    byApp.set(app, keys);
    return keys;
  }

  private kept(): KeptKey[] {
    if (!this.keysByApp) return [];
    return [...this.keysByApp.values()].flatMap(({ byKey }) => [...byKey.values()]);
  }

  private losses(): Loss[] {
    const losses = this.losers?.flatMap(lossOf) ?? [];
    for (const { keyLock, holder, lossMatters } of this.kept()) {
      const reason = lossMatters ? keyLock.lossAt(performance.now()) : undefined;
      if (reason !== undefined) losses.push({ keys: holder.keys, reason });
    }
    return losses;
  }
}

async function letGo(kept: readonly KeptKey[], known: Loss[], outcome: Outcome): Promise<void> {
  for (const { queue } of kept) queue.dismissWaiters(performance.now());
  for (const { keyLock } of kept) keyLock.letGo();
  const freed = kept.filter(({ keyLock }) => keyLock.keepers === 0);
  await Promise.all([...new Set(freed.map(({ call }) => call))].map((call) => call.whenReleased()));
  // The store may have said only now that a lease was gone.
  const late = kept.flatMap(({ holder, lossMatters }) => (lossMatters ? lossOf(holder) : []));
  if (known.length + late.length > 0) throw scopeLostError([...known, ...late], outcome);
}

function lossOf({ keys, lossReason }: Holder): Loss[] {
  return lossReason === undefined ? [] : [{ keys, reason: lossReason }];
}

function scopeLostError(losses: readonly Loss[], outcome: Outcome | undefined): LockLostError {
  const keys = [...new Set(losses.flatMap((loss) => loss.keys))].sort();
  const detail = `A scope lost the lock on ${quoteKeys(keys)}: ${losses[0]?.reason}.`;
  return new LockLostError({ keys, detail, outcome });
}
