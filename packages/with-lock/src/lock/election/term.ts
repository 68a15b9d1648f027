import { once } from 'node:events';
import { LockLostError } from '../../common/errors.js';
import { describeError, quoteKeys } from '../../common/text.js';
import type { HeldLock } from '../holder/held-lock.js';
import type { Holder } from '../holder/holder.js';
import { answerAfter, outcomeOf } from '../holder/outcomes.js';
import { context, enclosingHolder } from '../scope/context.js';
import { CallbackAlarm } from '../support/alarms.js';
import type { CallSite } from '../support/runtime.js';
import { guardedController } from '../support/signals.js';
import { Backoff } from './backoff.js';

/** Work that runs for as long as its process leads. */
export interface LeaderWork {
  readonly site: CallSite;
  readonly work: (lock: HeldLock) => unknown;
}

/** The time for which a process holds the key of an election. It is over once its signal has aborted. */
export class Term {
  private readonly tasks = new Set<Promise<unknown>>();
  private worksRunning = 0;
  /** When each `maxHold` ends: the term's own, and that of each run that is under way. */
  private readonly deadlines = new Set<{ readonly at: number }>();

  /** @param hasOnDemand Whether any method runs on demand. If so, the term goes on with no work running. */
  constructor(
    private readonly holder: Holder,
    private readonly hasOnDemand: () => boolean,
  ) {
    this.deadlines.add({ at: holder.heldUntil ?? Infinity });
  }

  get isOver(): boolean {
    return this.holder.signal.aborted;
  }

  end(why: string): void {
    this.holder.interrupt(new DOMException(why, 'AbortError'));
  }

  /** Resolves once it is over and all of its work has settled. */
  async settled(): Promise<void> {
    const { signal } = this.holder;
    if (!signal.aborted) await once(signal, 'abort');
    await Promise.allSettled(this.tasks);
  }

  /** Runs the work, and runs it again after a pause for as long as the term lasts. */
  keepRunning(leaderWork: LeaderWork): void {
    const { holder } = this;
    const loop = async (): Promise<void> => {
      const backoff = new Backoff(holder.runtime.alarms);
      while (!this.isOver) {
        const startedAt = performance.now();
        await this.runOnce(leaderWork);
        await backoff.pauseAfterRun(startedAt, holder.signal);
      }
    };
    const inTerm = { kind: 'holder', holder, scope: undefined } as const;
    void this.track(holder.runtime.ownContext.runInAsyncScope(() => context.run(inTerm, loop)));
  }

  /** Runs an on-demand method beneath the term's lock and its caller's. It rejects if the lock is lost. */
  async run(work: () => unknown, site: CallSite, reserveFor: number): Promise<unknown> {
    const { holder } = this;
    const { scope } = context.getStore() ?? {};
    const inTerm = { kind: 'scope', holder: holder.beneath(enclosingHolder()), scope } as const;
    holder.reserveFor(reserveFor);
    const clearLimit = site.maxHold === undefined ? undefined : this.limitTo(site.maxHold);
    const outcome = await this.track(context.run(inTerm, attempt, work, site));
    holder.noticeLoss();
    clearLimit?.();
    return answerAfter(outcome, holder, undefined);
  }

  /** Has the lock count as lost after that time, unless the function that it gives is called first. */
  private limitTo(maxHold: number): () => void {
    const { holder, deadlines } = this;
    const { alarms } = holder.runtime;
    const deadline = { at: performance.now() + maxHold };
    const alarm = new CallbackAlarm(() => holder.noticeLoss());
    deadlines.add(deadline);
    holder.heldUntil = Math.min(holder.heldUntil ?? Infinity, deadline.at);
    alarms.set(alarm, deadline.at);
    return () => {
      alarms.clear(alarm);
      deadlines.delete(deadline);
      holder.heldUntil = [...deadlines].reduce((first, { at }) => Math.min(first, at), Infinity);
    };
  }

  private async runOnce({ site, work }: LeaderWork): Promise<void> {
    const { holder } = this;
    const lock = new RunLock(holder);
    this.worksRunning++;
    const outcome = await attempt(() => work(lock), site);
    if (outcome.status === 'rejected' && !lock.isAbort(outcome.reason)) {
      const message = `${site.caller} threw while leading ${quoteKeys(holder.keys)}: ${describeError(outcome.reason)}`;
      holder.runtime.reporter.write('leaderFailed', message);
    }
    lock.end();
    if (--this.worksRunning === 0 && !this.hasOnDemand()) this.end('Its work has ended.');
  }

  private track<T>(task: Promise<T>): Promise<T> {
    const forget = (): unknown => this.tasks.delete(task);
    this.tasks.add(task);
    task.then(forget, forget);
    return task;
  }
}

async function attempt(
  work: () => unknown,
  site: CallSite,
): Promise<PromiseSettledResult<unknown>> {
  try {
    return outcomeOf(await work(), site);
  } catch (reason) {
    return { status: 'rejected', reason };
  }
}

/** The term's lock for one run of a leader's work. Its signal also aborts when that run ends. */
class RunLock implements HeldLock {
  readonly keys: readonly string[];
  readonly #holder: Holder;
  readonly #controller: AbortController;
  readonly #copyAbort = (): void => this.#controller.abort(this.#holder.signal.reason);

  constructor(holder: Holder) {
    this.keys = holder.keys;
    this.#holder = holder;
    this.#controller = guardedController(holder.runtime.reporter.listenerFailed);
    holder.signal.addEventListener('abort', this.#copyAbort);
  }

  get fence(): number {
    return this.#holder.fence;
  }

  get signal(): AbortSignal {
    if (this.#holder.signal.aborted) this.#copyAbort();
    return this.#controller.signal;
  }

  fenceOf(key: string): number {
    return this.#holder.fenceOf(key);
  }

  assertHeld(): void {
    this.#holder.assertHeld();
  }

  /** Whether the error only repeats the signal's abort, as those of `assertHeld` and `fetch` do. */
  isAbort(error: unknown): boolean {
    const { aborted, reason } = this.signal;
    try {
      if (error instanceof LockLostError && error.keys === this.keys) return true;
      return aborted && (error === reason || (error as Error).cause === reason);
    } catch {
      return false;
    }
  }

  end(): void {
    this.#holder.signal.removeEventListener('abort', this.#copyAbort);
    this.#controller.abort(new DOMException('Its work has ended.', 'AbortError'));
  }
}
