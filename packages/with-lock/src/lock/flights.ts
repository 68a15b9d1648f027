import { commonKeys, keysToTake } from '../keys/spellings.js';
import { context } from './call/context.js';
import { holderIn } from './call/current-holder.js';
import type { Holder } from './call/holder.js';
import { firstRunning } from './call/holder.js';
import { cancelled } from './call/refusals.js';
import type { CallRequest } from './call/request.js';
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
    private readonly runAlone: (request: CallRequest) => Promise<unknown>,
  ) {}

  /** @param kind The same for calls that do the same work, if their keys are the same too. */
  run(request: CallRequest, kind: string): Promise<unknown> {
    if (request.signal?.aborted || this.isKeptByCaller(request)) return this.runAlone(request);
    const id = JSON.stringify([kind, ...commonKeys(request.keys)]);
    const flight = this.open.get(id);
    if (!flight) return this.start(id, request);
    const enclosing = this.enclosingFlights();
    // Calls that share a flight have no deadline, so a ring of them would never end.
    if (reachesAny(flight, enclosing)) return this.runAlone(request);
    for (const outer of enclosing) outer.awaits.add(flight);
    return this.join(flight, request, kind);
  }

  private start(id: string, request: CallRequest): Promise<unknown> {
    let hasRun = false;
    const result = this.runAlone({
      ...request,
      work: (holder) => {
        hasRun = true;
        this.ofHolders.set(holder, flight);
        return request.work(holder);
      },
      onEnd: () => {
        this.open.delete(id);
        flight.awaits.clear();
      },
    });
    const flight: Flight = {
      outcome: Promise.allSettled([result]).then(([outcome]) =>
        hasRun || !request.signal?.aborted ? outcome : undefined,
      ),
      awaits: new Set(),
    };
    this.open.set(id, flight);
    return result;
  }

  private async join(flight: Flight, request: CallRequest, kind: string): Promise<unknown> {
    const { keys, site, signal } = request;
    const { reporter } = this.runtime;
    const since = performance.now();
    const outcome = await unlessAborted(flight.outcome, signal);
    const event = { keys, name: site.name, waited: performance.now() - since };
    if (outcome === 'aborted') {
      reporter.emit({ type: 'cancelled', ...event });
      throw cancelled(request, 'its signal was aborted.', signal?.reason);
    }
    // The first of those who are left makes the call in its own name.
    if (!outcome) return this.run(request, kind);
    reporter.emit({ type: 'joined', ...event });
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** A flight from outside would wait for that key, and this call for the flight. */
  private isKeptByCaller({ keys }: CallRequest): boolean {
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
