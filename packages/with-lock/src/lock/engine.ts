import { AsyncResource } from 'node:async_hooks';
import type { LockKeyError } from '../common/errors.js';
import type { Log } from '../common/log.js';
import { Call, type CallHost } from './call/call.js';
import type { CallSpec } from './call/spec.js';
import { describeLeases } from './describe-leases.js';
import { Drain, endCalls, SHUTTING_DOWN } from './drain.js';
import { Elections } from './election/elections.js';
import { Flights } from './flights.js';
import { Keys } from './key/keys.js';
import { context, runInScope, scopeIn } from './scope/context.js';
import { Scope } from './scope/scope.js';
import type { LockStore, StoreAdmin } from './store/admin.js';
import { Alarms } from './support/alarms.js';
import { LinkedList } from './support/linked-list.js';
import { Reporter } from './support/reporter.js';
import type { CallSite, EngineSettings, Runtime } from './support/runtime.js';
import { rejectLater, taskLoop } from './support/task-loop.js';

export interface Census {
  holders: number;
  waiters: number;
}

/** The locks of one app. */
export class LockEngine implements CallHost {
  readonly runtime: Runtime;
  readonly admin: StoreAdmin;
  readonly keys: Keys;
  readonly elections: Elections;
  private state: 'open' | 'closing' | 'closed' = 'open';
  private readonly calls = new LinkedList<Call>();
  private readonly flights: Flights;
  private draining: Drain | undefined;
  private shutdownTimeLeft: number;

  constructor(store: LockStore, settings: EngineSettings, log: Log) {
    const ownContext = new AsyncResource('LockEngine');
    const reporter = new Reporter(log);
    const alarms = new Alarms(ownContext, store.keepsProcessAlive === true);
    const session = store.open({
      log: reporter.log,
      woken: (key) => this.keys.wake(key),
      revoked: (key, token) => {
        this.keys.revoke(key, token);
        taskLoop.flush();
      },
      wakeAll: () => this.keys.wakeAll(),
      renewAll: () => this.keys.renewAll(),
      describe: (leases) => describeLeases(leases, this.calls.toArray(), this.flights),
    });
    this.runtime = { settings, store: session, alarms, reporter, ownContext };
    this.admin = session.admin;
    this.keys = new Keys(this.runtime);
    this.shutdownTimeLeft = settings.shutdownTimeout;
    this.elections = new Elections(this, settings.leaders);
    this.flights = new Flights(this.runtime, (spec) => this.runAlone(spec));
  }

  run(spec: CallSpec): Promise<unknown> {
    return spec.site.singleFlight ? this.flights.run(spec) : this.runAlone(spec);
  }

  /** Runs the work in a scope that keeps the locks taken beneath it. */
  async scope<T>(work: () => T | PromiseLike<T>): Promise<T> {
    const made = context.getStore();
    const scope = new Scope(this.runtime, scopeIn(made), made?.scope);
    const [outcome] = await Promise.allSettled([runInScope(scope, async () => work())]);
    await scope.close(outcome, false);
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** Logs a call for which no key could be made, and gives its result. */
  refuseKey(error: LockKeyError, site: CallSite): Promise<never> {
    this.runtime.reporter.write('badKey', `${site.caller} did not run: ${error.detail}`);
    return rejectLater(error);
  }

  /** Counts the calls of this moment, by name. */
  census(): Map<string, Census> {
    const counts = new Map<string, Census>();
    for (const { site, state, isWaiting } of this.calls.toArray()) {
      const { name } = site;
      const count = counts.get(name) ?? { holders: 0, waiters: 0 };
      count.holders += Number(state.is === 'holding' || state.is === 'lingering');
      count.waiters += Number(isWaiting);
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

  settled(call: Call): void {
    this.calls.remove(call);
    this.draining?.settled(call);
  }

  private runAlone(spec: CallSpec): Promise<unknown> {
    return new Promise((resolve) => {
      const call = new Call(spec, this, resolve);
      this.calls.add(call);
      if (this.admits(call)) call.start();
      else call.cancel(SHUTTING_DOWN);
    });
  }

  /** While we wait for the last holders, they may still need locks of their own. */
  private admits(call: Call): boolean {
    return this.state === 'closing' ? call.isNested : this.state === 'open';
  }
}
