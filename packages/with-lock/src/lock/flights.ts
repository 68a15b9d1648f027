import { LockCancelledError, LockUnavailableError } from '../common/errors.js';
import { commonKeys, keysToTake } from '../keys/spellings.js';
import { cancelled, handlerFor } from './call/refusals.js';
import type { CallSpec } from './call/spec.js';
import { firstRunning, type Holder } from './holder/holder.js';
import { context, enclosingHolder } from './scope/context.js';
import type { WaitSignal } from './support/cancellation.js';
import type { Runtime } from './support/runtime.js';
import { unwatchSignal, watchSignal, whenAborted } from './support/signals.js';

/** How a flight has ended, for the calls that joined it. */
type Ending =
  | PromiseSettledResult<unknown>
  /** The work did not run, because the lock was busy or unavailable. */
  | { readonly status: 'refused'; readonly reason: Error }
  /** Nothing that is right for them: its lock was lost, or its own caller left. */
  | { readonly status: 'unusable' };

const UNUSABLE = { status: 'unusable' } as const;

/** A call with `singleFlight`, while it waits or runs. */
interface Flight {
  readonly spec: CallSpec;
  readonly ending: Promise<Ending>;
  /** The flights that calls beneath its work have joined. */
  readonly awaits: Set<Flight>;
  holder: Holder | undefined;
  joiners: number;
}

/** Lets calls of one process share the outcome of a like call that is under way. */
export class Flights {
  private readonly open = new Map<string, Flight>();
  private readonly ofHolders = new WeakMap<Holder, Flight>();
  /** Two classes may have one name, so each gets a number. */
  private readonly classNumbers = new WeakMap<object, number>();
  private classCount = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly runAlone: (spec: CallSpec) => Promise<unknown>,
  ) {}

  run(spec: CallSpec): Promise<unknown> {
    if (spec.signal?.aborted || this.mustRunAlone(spec)) return this.runAlone(spec);
    const id = this.idOf(spec);
    const flight = this.open.get(id);
    if (!flight) return this.start(id, spec);
    const enclosing = this.enclosingFlights();
    // Calls that share a flight have no deadline, so a ring of them would never end.
    if (reachesAny(flight, enclosing)) return this.runAlone(spec);
    for (const outer of enclosing) outer.awaits.add(flight);
    return this.join(flight, spec);
  }

  /** How many calls wait for each flight, with its keys. */
  joiners(): [keys: readonly string[], count: number][] {
    return [...this.open.values()].map(({ spec, joiners }) => [keysToTake(spec.keys), joiners]);
  }

  private idOf({ site, keys, instance }: CallSpec): string {
    const work = site.declaration ? [site.declaration.id, this.classOf(instance)] : site.name;
    return JSON.stringify([work, ...commonKeys(keys)]);
  }

  /** A method that two classes inherit does other work in each. */
  private classOf(instance: unknown): number {
    const prototype = (Object.getPrototypeOf(instance) ?? instance) as object;
    const number = this.classNumbers.get(prototype) ?? ++this.classCount;
    this.classNumbers.set(prototype, number);
    return number;
  }

  private start(id: string, spec: CallSpec): Promise<unknown> {
    let end!: (ending: Ending) => void;
    const ending = new Promise<Ending>((resolve) => (end = resolve));
    const flight: Flight = { spec, ending, awaits: new Set(), holder: undefined, joiners: 0 };
    const close = (): void => {
      if (this.open.get(id) === flight) this.open.delete(id);
      flight.awaits.clear();
    };
    // The others must get the refusal itself, and not what this caller's handler makes of it.
    const onRefusal = (reason: Error): unknown => {
      end({ status: 'refused', reason });
      const handler = handlerFor(reason, spec);
      if (!handler) throw reason;
      return handler();
    };
    const work = (holder: Holder): unknown => {
      flight.holder = holder;
      this.ofHolders.set(holder, flight);
      // Work that has lost its lock may never end.
      whenAborted(holder.signal, () => {
        close();
        end(UNUSABLE);
      });
      return spec.work(holder);
    };
    this.open.set(id, flight);
    const result = this.runAlone({
      ...spec,
      work,
      onBusy: onRefusal,
      onUnavailable: onRefusal,
      onEnd: close,
    });
    void Promise.allSettled([result]).then(([outcome]) =>
      end(flight.holder || isShutdown(outcome, spec) ? outcome : UNUSABLE),
    );
    return result;
  }

  private async join(flight: Flight, spec: CallSpec): Promise<unknown> {
    const { keys, site, signal } = spec;
    const { reporter } = this.runtime;
    const since = performance.now();
    flight.joiners++;
    const ending = await unlessAborted(flight.ending, signal);
    flight.joiners--;
    const event = { keys, name: site.name, waited: performance.now() - since };
    if (ending === 'aborted') {
      reporter.emit({ type: 'cancelled', ...event });
      throw cancelled(spec, 'its signal was aborted.', signal?.reason);
    }
    // The first of those who are left makes the call in its own name.
    if (ending.status === 'unusable') return this.run(spec);
    const isRefused = ending.status === 'refused';
    if (isRefused && this.outwaits(spec, flight.spec, ending.reason)) return this.run(spec);
    reporter.emit({ type: 'joined', ...event });
    if (ending.status === 'fulfilled') return ending.value;
    const handler = isRefused && handlerFor(ending.reason, spec);
    if (!handler) throw ending.reason;
    return handler();
  }

  /** Whether a call would have gone on waiting where the other was refused. */
  private outwaits({ site }: CallSpec, { site: other }: CallSpec, refusal: Error): boolean {
    const { wait } = this.runtime.settings;
    const isOutage = refusal instanceof LockUnavailableError;
    if (isOutage && Boolean(site.failsFast) !== Boolean(other.failsFast)) return !site.failsFast;
    return (site.wait ?? wait) > (other.wait ?? wait);
  }

  /**
   * Work in a scope or a transaction may yet be undone, and sees writes that other work does not.
   * And a flight would wait for a key that the call's own caller has, so joining one would deadlock.
   */
  private mustRunAlone({ keys }: CallSpec): boolean {
    const { runtime } = this;
    const made = context.getStore();
    if (!made) return false;
    const { holder, scope } = made;
    if (scope?.orOuter()) return true;
    return keysToTake(keys).some(
      (key) => holder?.holderOf(key, runtime)?.running || scope?.keeperAround(key, runtime),
    );
  }

  private enclosingFlights(): Flight[] {
    const flights: Flight[] = [];
    let holder = firstRunning(enclosingHolder());
    for (; holder; holder = firstRunning(holder.enclosing)) {
      const flight = this.ofHolders.get(holder);
      if (flight) flights.push(flight);
    }
    return flights;
  }
}

function isShutdown(outcome: PromiseSettledResult<unknown>, { signal }: CallSpec): boolean {
  const isCancelled = outcome.status === 'rejected' && outcome.reason instanceof LockCancelledError;
  return isCancelled && !signal?.aborted;
}

function reachesAny(from: Flight, targets: readonly Flight[]): boolean {
  const reached = new Set([from]);
  for (const flight of reached) for (const next of flight.awaits) reached.add(next);
  return targets.some((target) => reached.has(target));
}

function unlessAborted<T>(promise: Promise<T>, signal?: WaitSignal): Promise<T | 'aborted'> {
  if (!signal) return promise;
  return new Promise((resolve) => {
    const task = { nextTask: undefined, advance: () => finish('aborted') };
    const finish = (result: T | 'aborted'): void => {
      unwatchSignal(signal, task);
      resolve(result);
    };
    watchSignal(signal, task);
    void promise.then(finish);
  });
}
