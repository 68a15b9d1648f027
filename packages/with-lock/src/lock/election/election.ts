import { ignore } from '../../common/ignore.js';
import { quote } from '../../common/text.js';
import type { CallSpec } from '../call/spec.js';
import type { Leadership } from '../holder/held-lock.js';
import type { Holder } from '../holder/holder.js';
import type { CallSite, Runtime } from '../support/runtime.js';
import { Backoff } from './backoff.js';
import { Term, type LeaderWork } from './term.js';

export interface ElectionHost {
  readonly runtime: Runtime;
  run(spec: CallSpec): Promise<unknown>;
}

/** This process's part in choosing who leads a key: it waits, has a term, pauses, and waits again. */
export class Election implements Leadership {
  readonly #host: ElectionHost;
  readonly #keys: readonly [string];
  readonly #onStopped: () => void;
  readonly #works: LeaderWork[] = [];
  /** The `@OnOneInstance` methods. They run on demand: when called, if this process leads then. */
  readonly #onDemand = new Set<CallSite>();
  readonly #stopping = new AbortController();
  #running: Promise<void> | undefined;
  #term: Term | undefined;
  /** Resolves once the first try for the key has shown whether this process leads. */
  #firstTry: Promise<void> | undefined;
  #firstTryEnded = ignore;

  constructor(host: ElectionHost, key: string, onStopped: () => void) {
    this.#host = host;
    this.#keys = [key];
    this.#onStopped = onStopped;
  }

  get leading(): boolean {
    return this.#term?.isOver === false;
  }

  addWork(leaderWork: LeaderWork): this {
    this.#works.push(leaderWork);
    this.#term?.keepRunning(leaderWork);
    return this;
  }

  addOnDemand(site: CallSite): this {
    this.#onDemand.add(site);
    return this;
  }

  /** Starts to wait for the key. A second call does nothing. */
  start(): this {
    // It runs outside the caller's async context, so that it is not part of the caller's lock or
    // scope.
    this.#running ??= this.#host.runtime.ownContext.runInAsyncScope(() => this.#run());
    return this;
  }

  /**
   * Gives `undefined` unless this process leads. Right after the start, it waits to find out.
   *
   * @param reserveFor For how long after the start of the run no other process may lead.
   */
  async runIfLeading(work: () => unknown, site: CallSite, reserveFor = 0): Promise<unknown> {
    await this.addOnDemand(site).start().#firstTry;
    return this.leading ? this.#term?.run(work, site, reserveFor) : undefined;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#term?.end('The leader was told to stop.');
    await this.#running;
    this.#onStopped();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    const backoff = new Backoff(this.#host.runtime.alarms);
    if (this.#onDemand.size > 0 && !signal.aborted) {
      this.#firstTry = new Promise((resolve) => (this.#firstTryEnded = resolve));
      await this.#acquireAndLead(0);
      this.#firstTryEnded();
    }
    while (!signal.aborted) {
      const startedAt = performance.now();
      await this.#acquireAndLead(Infinity);
      await backoff.pauseAfterRun(startedAt, signal);
    }
  }

  /** Takes the lock and leads. Errors are dropped: the engine and the term have logged them already. */
  #acquireAndLead(wait: number): Promise<unknown> {
    // The `maxHold` of an on-demand method bounds each of its runs, and not the term.
    const onDemand = [...this.#onDemand].map((site) => ({ ...site, maxHold: undefined }));
    const sites = [...this.#works.map(({ site }) => site), ...onDemand];
    const site = { ...strictestOf(sites), wait, isEndless: true };
    const work = (holder: Holder): Promise<void> => this.#lead(holder, site.caller);
    const { signal } = this.#stopping;
    return this.#host.run({ keys: this.#keys, site, work, signal }).catch(ignore);
  }

  async #lead(holder: Holder, caller: string): Promise<void> {
    const { reporter } = this.#host.runtime;
    const key = quote(this.#keys[0]);
    const term = (this.#term = new Term(holder, () => this.#onDemand.size > 0));
    reporter.write('term', `This process leads ${key}, for ${caller}.`);
    // An event listener or the logger may have called `stop` before there was a term to end.
    if (this.#stopping.signal.aborted) term.end('The leader was told to stop.');
    for (const leaderWork of this.#works) term.keepRunning(leaderWork);
    this.#firstTryEnded();
    await term.settled();
    this.#term = undefined;
    reporter.write('term', `This process no longer leads ${key}.`);
  }
}

/** Merges the options of all methods that name one key. The shortest `ttl` and `maxHold` win. */
function strictestOf(sites: readonly CallSite[]): CallSite {
  const shortest = (option: 'ttl' | 'maxHold'): number | undefined => {
    const given = sites.flatMap((site) => site[option] ?? []);
    return given.length > 0 ? Math.min(...given) : undefined;
  };
  return {
    name: sites[0]?.name ?? 'unnamed',
    caller: [...new Set(sites.map(({ caller }) => caller))].join(' and '),
    ttl: shortest('ttl'),
    maxHold: shortest('maxHold'),
    fenced: sites.some(({ fenced }) => fenced !== false),
  };
}
