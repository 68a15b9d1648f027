import { commonSpelling } from '../../keys/spellings.js';
import type { Claims, Progress, Refusal } from '../call/claims.js';
import type { Held } from '../queue/claim.js';
import type { Runtime, Terms } from '../runtime.js';
import { CallbackAlarm } from '../support/alarms.js';
import { guards, type Guard, type GuardAnswer, type Pass } from './guard.js';
import { HeldKey } from './held-key.js';

/** A guard's own upkeep can block a key for a moment, and that must not refuse a try. */
const TRY_PATIENCE = 250;

/** The holder that a pass was admitted for. */
interface Bearer {
  readonly running: boolean;
  keepWhile(promise: PromiseLike<unknown>): void;
}

interface Keeper {
  readonly isOpen: boolean;
}

/** The wait of the call that asks. */
export interface Applicant {
  readonly is: 'waiting' | 'trying' | 'overdue';
  readonly deadline: number;
  readonly scope: (Keeper & { isWithin(scope: never): boolean }) | undefined;
}

/** Places under a limit guard a capacity and no data, so guards are not asked about them. */
export function needsAdmission({ site, share }: Terms): boolean {
  return site.fenced !== false && (!share || share.limit === Infinity);
}

/** A call keeps its key while it waits for a silent guard. Those behind it must be told of the outage, not that the key is busy. */
export function blameOutage(progress: Progress, { since }: Runtime): Progress {
  if (typeof progress === 'string' || progress.obstacle.kind !== 'busy') return progress;
  const cause = guards.map((guard) => guard.outage(since)).find(Boolean);
  return cause ? { key: progress.key, obstacle: { kind: 'failed', cause } } : progress;
}

/** Asks the guards about a call that has all of its keys, and then is its pass. */
export class Admission implements Pass {
  readonly keys: readonly HeldKey[];
  readonly isReader: boolean;
  readonly ttl: number;
  readonly wait: number;
  readonly appSince: number;
  /** When the work itself returned or threw. */
  workEndedAt = Infinity;
  private stage:
    | { readonly is: 'asking'; readonly claims: Claims; readonly held: readonly Held[] }
    | { readonly is: 'admitted'; readonly holder: Bearer }
    | { readonly is: 'withdrawn' };
  private readonly scope: Applicant['scope'];
  private readonly keepers: Keeper[] = [];
  /** The latest answer of each guard that has not admitted it yet. */
  private readonly awaited = new Map<Guard, GuardAnswer | undefined>();
  private blockedSince: number | undefined = undefined;
  private uses = 0;
  private onUnused: (() => void) | undefined = undefined;

  constructor(
    claims: Claims,
    applicant: Applicant,
    private readonly runtime: Runtime,
  ) {
    const held = claims.all.map(({ state }) => state as Held);
    this.stage = { is: 'asking', claims, held };
    this.scope = applicant.scope;
    this.ttl = claims.terms.ttl;
    this.wait = claims.terms.wait;
    this.isReader = claims.terms.share !== undefined;
    this.appSince = runtime.since;
    // Whoever holds any spelling of a key holds its common one too.
    this.keys = claims.keys
      .map((key, index) => new HeldKey(key, held[index] as Held, this, runtime.store.namespace))
      .filter(({ key }) => commonSpelling(key) === key);
    for (const guard of guards) this.awaited.set(guard, undefined);
    runtime.ownContext.runInAsyncScope(() => {
      for (const guard of guards) guard.admit(this, (answer) => this.answered(guard, answer));
    });
  }

  get state(): Pass['state'] {
    const { stage } = this;
    if (stage.is !== 'admitted') return stage.is === 'asking' ? 'asking' : 'over';
    if (stage.holder.running) return 'running';
    return this.keepers.some(({ isOpen }) => isOpen) ? 'kept' : 'over';
  }

  isWithin(scope: object): boolean {
    return this.scope?.isWithin(scope as never) === true;
  }

  use(): () => void {
    let isDone = false;
    this.uses++;
    return () => {
      if (isDone) return;
      isDone = true;
      if (--this.uses === 0) this.onUnused?.();
    };
  }

  /** False if a key was lost and granted anew since the guards were asked. */
  isFor(claims: Claims): boolean {
    const { stage } = this;
    return stage.is === 'asking' && claims.all.every(({ state }, at) => state === stage.held[at]);
  }

  verdict(applicant: Applicant, now: number): Progress {
    if (this.awaited.size === 0) return 'held';
    const isDue = now >= applicant.deadline;
    const isLastLook = isDue && applicant.is === 'overdue';
    const failure = (cause: Error): Refusal => ({
      key: this.keys[0]?.key ?? '',
      obstacle: { kind: 'failed', cause },
    });
    for (const answer of this.awaited.values()) {
      if (answer?.kind === 'failed') return failure(answer.cause);
      if (answer?.kind !== 'blocked' || (applicant.is === 'waiting' && !isDue)) continue;
      if (isLastLook || now - (this.blockedSince ?? now) >= TRY_PATIENCE)
        return { key: answer.key, obstacle: { kind: 'busy', why: answer.why } };
    }
    if (!isLastLook) return 'undecided';
    const names = [...this.awaited.keys()].map(({ name }) => name).join(' and ');
    return failure(new Error(`${names} did not answer in time`));
  }

  /** The work is about to start. */
  admit(holder: Bearer): this {
    this.stage = { is: 'admitted', holder };
    return this;
  }

  /** Does nothing once the work has started. */
  withdraw(): void {
    if (this.stage.is === 'asking') this.stage = { is: 'withdrawn' };
  }

  keptBy(scope: Keeper): this {
    this.keepers.push(scope);
    return this;
  }

  /** A write that the work did not await would race with the next holder, and be refused by chance. */
  workEnded(now: number): void {
    this.workEndedAt = now;
    if (this.uses === 0 || this.stage.is !== 'admitted') return;
    const { alarms, settings } = this.runtime;
    this.stage.holder.keepWhile(
      new Promise<void>((resolve) => {
        const limit = new CallbackAlarm(resolve);
        alarms.set(limit, now + settings.storeTimeout);
        this.onUnused = () => resolve(alarms.clear(limit));
      }),
    );
  }

  private answered(guard: Guard, answer: GuardAnswer): void {
    if (this.stage.is !== 'asking') return;
    if (answer.kind === 'admitted') this.awaited.delete(guard);
    else this.awaited.set(guard, answer);
    if (answer.kind === 'blocked') this.blockedSince ??= performance.now();
    this.stage.claims.notify();
  }
}
