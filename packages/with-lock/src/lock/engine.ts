import { AsyncResource } from 'node:async_hooks';
import type { LockKeyError } from '../errors.js';
import { Call, type CallHost } from './call/call.js';
import { context } from './call/context.js';
import type { CallSpec } from './call/spec.js';
import { Scope } from './call/scope.js';
import { Wait } from './call/wait.js';
import { describeLeases } from './describe-leases.js';
import { Drain, endCalls, SHUTTING_DOWN } from './drain.js';
import { Elections } from './election/elections.js';
import { Flights } from './flights.js';
import { KeyQueue } from './queue/key-queue.js';
import type { CallSite, EngineSettings, Runtime, Terms } from './runtime.js';
import { shareOf } from './share.js';
import type { LockStore, Log } from './store.js';
import { agenda, rejectLater } from './support/agenda.js';
import { Alarms } from './support/alarms.js';
import { LinkedList } from './support/linked-list.js';
import { Reporter } from './support/reporter.js';

export interface Census {
  holders: number;
  waiters: number;
}

/** The locks of one app. */
export class LockEngine implements CallHost {
  readonly runtime: Runtime;
  readonly elections: Elections;
  private state: 'open' | 'closing' | 'closed' = 'open';
  private readonly queues = new Map<string, KeyQueue>();
  private readonly calls = new LinkedList<Call>();
  private readonly flights: Flights;
  private draining: Drain | undefined;
  private shutdownTimeLeft: number;
  private latestTerms: Terms | undefined;

  constructor(store: LockStore, settings: EngineSettings, log: Log) {
    const { queues } = this;
    const ownContext = new AsyncResource('LockEngine');
    const reporter = new Reporter(log);
    this.shutdownTimeLeft = settings.shutdownTimeout;
    this.runtime = {
      settings,
      arrivals: 0,
      ownContext,
      alarms: new Alarms(ownContext, store.keepsProcessAlive === true),
      reporter,
      store: store.open({
        log: reporter.log,
        woken: (key) => queues.get(key)?.wake(),
        revoked: (key, token) => {
          queues.get(key)?.revoke(token);
          agenda.flush();
        },
        wakeAll: () => [...queues.values()].forEach((queue) => queue.wake()),
        renewAll: () => [...queues.values()].forEach((queue) => queue.renew()),
        leases: () => [...queues.values()].flatMap((queue) => queue.leases()),
        describe: (leases) => describeLeases(leases, this.calls.toArray(), this.flights),
      }),
    };
    this.elections = new Elections(this, settings.leaders);
    this.flights = new Flights(this.runtime, (spec) => this.runAlone(spec));
  }

  run(spec: CallSpec): Promise<unknown> {
    return spec.site.singleFlight ? this.flights.run(spec) : this.runAlone(spec);
  }

  /** Runs the work in a scope that keeps the locks taken beneath it. */
  scope<T>(work: () => T | PromiseLike<T>): Promise<T> {
    const frame = context.getStore();
    return new Scope(this.runtime, Scope.innermost(frame), frame?.scope as Scope | undefined).run(
      work,
    );
  }

  /** Logs a call for which no key could be made, and gives its result. */
  refuseKey(error: LockKeyError, site: CallSite): Promise<never> {
    this.runtime.reporter.write('badKey', `${site.caller} did not run: ${error.detail}`);
    return rejectLater(error);
  }

  /** Counts the calls of this moment, by name. */
  census(): Map<string, Census> {
    const counts = new Map<string, Census>();
    for (const { claims, state } of this.calls.toArray()) {
      const { name } = claims.terms.site;
      const count = counts.get(name) ?? { holders: 0, waiters: 0 };
      count.holders += Number(state.is === 'holding' || state.is === 'lingering');
      count.waiters += Number(state instanceof Wait);
      counts.set(name, count);
    }
    return counts;
  }

  /** Awaits the present calls, but for those that might wait for ever. New calls still work. */
  async drain(): Promise<void> {
    const startedAt = performance.now();
    this.elections.stopAll();
    await new Promise<void>((drained) => {
      this.draining = new Drain(this.calls.toArray(), this.runtime.alarms, drained);
      this.draining.start(startedAt + this.shutdownTimeLeft);
    });
    this.shutdownTimeLeft -= performance.now() - startedAt;
  }

  async close(): Promise<void> {
    if (this.state !== 'open') return;
    this.state = 'closing';
    await this.drain();
    this.state = 'closed';
    endCalls(this.calls.toArray(), 'the app has shut down');
    this.runtime.alarms.stopLingering();
    await this.runtime.store.close();
  }

  queueFor(key: string): KeyQueue {
    let queue = this.queues.get(key);
    if (!queue) this.queues.set(key, (queue = new KeyQueue(key, this.queues, this.runtime)));
    return queue;
  }

  settled(call: Call): void {
    this.calls.remove(call);
    this.draining?.settled(call);
  }

  private runAlone(spec: CallSpec): Promise<unknown> {
    return new Promise((resolve) => {
      const call = new Call(spec, this.termsOf(spec.site), this, resolve);
      this.calls.add(call);
      if (this.admits(call)) call.start();
      else call.cancel(SHUTTING_DOWN);
    });
  }

  /** Calls mostly come in runs from one site, and can share their terms. */
  private termsOf(site: CallSite): Terms {
    if (this.latestTerms?.site === site) return this.latestTerms;
    const { settings } = this.runtime;
    const { ttl = settings.ttl, wait = settings.wait, minHold = 0 } = site;
    return (this.latestTerms = { site, ttl, wait, minHold, share: shareOf(site) });
  }

  /** While we wait for the last holders, they may still need locks of their own. */
  private admits({ state }: Call): boolean {
    return this.state === 'closing'
      ? state instanceof Wait && state.isNested
      : this.state === 'open';
  }
}
