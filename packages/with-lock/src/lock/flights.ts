import { commonKeys, keysToTake } from '../keys/spellings.js';
import { context } from './call/context.js';
import { holderIn } from './call/current-holder.js';
import { firstRunning, type Holder } from './call/holder.js';
import { cancelled } from './call/refusals.js';
import type { CallSpec } from './call/spec.js';
import type { Scope } from './call/scope.js';
import type { Runtime } from './runtime.js';
import type { WaitSignal } from './support/cancellation.js';
import { unwatchSignal, watchSignal } from './support/signals.js';

/** A call with `singleFlight`, while it waits or runs. */
interface Flight {
  /** Its outcome, or nothing if its own caller has left before the work began. */
  readonly outcome: Promise<PromiseSettledResult<unknown> | undefined>;
  /** The flights that calls beneath its work have joined. */
  readonly awaits: Set<Flight>;
}

/** Lets calls of one process share the outcome of a like call that is under way. */
export class Flights {
  private readonly open = new Map<string, Flight>();
  private readonly ofHolders = new WeakMap<Holder, Flight>();

  constructor(
    private readonly runtime: Runtime,
    private readonly runAlone: (spec: CallSpec) => Promise<unknown>,
  ) {}

  /** @param kind The same for calls that do the same work, if their keys are the same too. */
  run(spec: CallSpec, kind: string): Promise<unknown> {
    if (spec.signal?.aborted || this.isKeptByCaller(spec)) return this.runAlone(spec);
    const id = JSON.stringify([kind, ...commonKeys(spec.keys)]);
    const flight = this.open.get(id);
    if (!flight) return this.start(id, spec);
    const enclosing = this.enclosingFlights();
    // Calls that share a flight have no deadline, so a ring of them would never end.
    if (reachesAny(flight, enclosing)) return this.runAlone(spec);
    for (const outer of enclosing) outer.awaits.add(flight);
    return this.join(flight, spec, kind);
  }

  private start(id: string, spec: CallSpec): Promise<unknown> {
    let hasRun = false;
    const result = this.runAlone({
      ...spec,
      work: (holder) => {
        hasRun = true;
        this.ofHolders.set(holder, flight);
        return spec.work(holder);
      },
      onEnd: () => {
        this.open.delete(id);
        flight.awaits.clear();
      },
    });
    const flight: Flight = {
      outcome: Promise.allSettled([result]).then(([outcome]) =>
        hasRun || !spec.signal?.aborted ? outcome : undefined,
      ),
      awaits: new Set(),
    };
    this.open.set(id, flight);
    return result;
  }

  private async join(flight: Flight, spec: CallSpec, kind: string): Promise<unknown> {
    const { keys, site, signal } = spec;
    const { reporter } = this.runtime;
    const since = performance.now();
    const outcome = await unlessAborted(flight.outcome, signal);
    const event = { keys, name: site.name, waited: performance.now() - since };
    if (outcome === 'aborted') {
      reporter.emit({ type: 'cancelled', ...event });
      throw cancelled(spec, 'its signal was aborted.', signal?.reason);
    }
    // The first of those who are left makes the call in its own name.
    if (!outcome) return this.run(spec, kind);
    reporter.emit({ type: 'joined', ...event });
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** Whether its own caller or scope has one of the keys. A flight would wait for that key, so joining one would deadlock. */
  private isKeptByCaller({ keys }: CallSpec): boolean {
    const { runtime } = this;
    const frame = context.getStore();
    if (!frame) return false;
    return keysToTake(keys).some(
      (key) =>
        holderIn(frame)?.holderOf(key, runtime)?.running ||
        (frame.scope as Scope | undefined)?.keeperAround(key, runtime),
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
