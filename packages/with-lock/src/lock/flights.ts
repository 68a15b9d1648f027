import { LockCancelledError, LockUnavailableError } from '../errors.js';
import { commonKeys, keysToTake } from '../keys/spellings.js';
import { context } from './call/context.js';
import { holderIn } from './call/current-holder.js';
import { firstRunning, type Holder } from './call/holder.js';
import { cancelled, handlerFor } from './call/refusals.js';
import type { CallSpec } from './call/spec.js';
import type { Scope } from './call/scope.js';
import type { Runtime } from './runtime.js';
import type { WaitSignal } from './support/cancellation.js';
import { unwatchSignal, watchSignal, whenAborted } from './support/signals.js';

/** What a flight has for the calls that joined it. */
type Landing =
  | PromiseSettledResult<unknown>
  /** The work did not run, because the lock was busy or unavailable. */
  | { readonly status: 'refused'; readonly reason: Error }
  /** Nothing that is right for them: its lock was lost, or its own caller left. */
  | { readonly status: 'void' };

const VOID = { status: 'void' } as const;

/** A call with `singleFlight`, while it waits or runs. */
interface Flight {
  readonly spec: CallSpec;
  readonly landing: Promise<Landing>;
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
    let land!: (landing: Landing) => void;
    const landing = new Promise<Landing>((resolve) => (land = resolve));
    const flight: Flight = { spec, landing, awaits: new Set(), holder: undefined, joiners: 0 };
    const close = (): void => {
      if (this.open.get(id) === flight) this.open.delete(id);
      flight.awaits.clear();
    };
    // The others must get the refusal itself, and not what this caller's handler makes of it.
    const onRefusal = (reason: Error): unknown => {
      land({ status: 'refused', reason });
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
        land(VOID);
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
      land(flight.holder || isShutdown(outcome, spec) ? outcome : VOID),
    );
    return result;
  }

  private async join(flight: Flight, spec: CallSpec): Promise<unknown> {
    const { keys, site, signal } = spec;
    const { reporter } = this.runtime;
    const since = performance.now();
    flight.joiners++;
    const landing = await unlessAborted(flight.landing, signal);
    flight.joiners--;
    const event = { keys, name: site.name, waited: performance.now() - since };
    if (landing === 'aborted') {
      reporter.emit({ type: 'cancelled', ...event });
      throw cancelled(spec, 'its signal was aborted.', signal?.reason);
    }
    // The first of those who are left makes the call in its own name.
    if (landing.status === 'void') return this.run(spec);
    const isRefused = landing.status === 'refused';
    if (isRefused && this.outwaits(spec, flight.spec, landing.reason)) return this.run(spec);
    reporter.emit({ type: 'joined', ...event });
    if (landing.status === 'fulfilled') return landing.value;
    const handler = isRefused && handlerFor(landing.reason, spec);
    if (!handler) throw landing.reason;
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
    const frame = context.getStore();
    if (!frame) return false;
    const scope = frame.scope as Scope | undefined;
    if (scope?.orOuter()) return true;
    return keysToTake(keys).some(
      (key) =>
        holderIn(frame)?.holderOf(key, runtime)?.running || scope?.keeperAround(key, runtime),
    );
  }

  private enclosingFlights(): Flight[] {
    const flights: Flight[] = [];
    let holder = firstRunning(holderIn(context.getStore()));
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
