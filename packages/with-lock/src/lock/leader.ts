import { LockError, LockLostError } from '../errors.js';
import { ignore } from '../ignore.js';
import { describeError, quoteKeys } from '../text.js';
import type { Holder } from './call/holder.js';
import type { CallRequest, Work } from './call/request.js';
import type { Leadership } from './held-lock.js';
import type { CallSite, Runtime } from './runtime.js';
import { CallbackAlarm } from './support/alarms.js';

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 30_000;

interface Engine {
  readonly runtime: Runtime;
  run(request: CallRequest): Promise<unknown>;
}

/** Stands for a key until it is stopped: waits, runs the work, pauses, and waits again. */
export class Leader implements Leadership {
  readonly stopped: Promise<void>;
  readonly #stopping = new AbortController();
  #holder: Holder | undefined;
  /** The signal of the latest term. */
  #latest: AbortSignal | undefined;

  constructor(engine: Engine, keys: readonly string[], site: CallSite, work: Work) {
    const request: CallRequest = {
      keys,
      site: { ...site, wait: Infinity, isEndless: true },
      work: (lock) => this.#lead(lock, work),
      onBusy: undefined,
      signal: this.#stopping.signal,
    };
    // It outlives its caller, so it must not count as a part of that caller's lock or scope.
    this.stopped = engine.runtime.ownContext.runInAsyncScope(() => this.#stand(engine, request));
  }

  get leading(): boolean {
    return this.#holder?.signal.aborted === false;
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    this.#holder?.interrupt(new DOMException('The leader was told to stop.', 'AbortError'));
    return this.stopped;
  }

  async #lead(lock: Holder, work: Work): Promise<void> {
    this.#holder = lock;
    this.#latest = lock.signal;
    try {
      await work(lock);
    } finally {
      this.#holder = undefined;
    }
  }

  async #stand(engine: Engine, request: CallRequest): Promise<void> {
    const { signal } = this.#stopping;
    const { site, keys } = request;
    let pause = FIRST_PAUSE;
    while (!signal.aborted) {
      const since = performance.now();
      await engine.run(request).catch((error: unknown) => {
        const thrown = thrownByWork(error, keys);
        if (!thrown || isAbortOf(this.#latest, thrown.reason)) return;
        const again = signal.aborted ? '' : ', and will stand again';
        const message = `${site.caller} threw while leading ${quoteKeys(keys)}${again}: ${describeError(thrown.reason)}`;
        engine.runtime.reporter.write('leaderFailed', message);
      });
      if (performance.now() - since > LONGEST_PAUSE) pause = FIRST_PAUSE;
      await sleep(pause, signal, engine.runtime);
      pause = Math.min(pause * 2, LONGEST_PAUSE);
    }
  }
}

/** Nothing if the error is the lock's own, which the engine has logged. */
function thrownByWork(error: unknown, keys: readonly string[]): { reason: unknown } | undefined {
  if (!(error instanceof LockError) || error.keys !== keys) return { reason: error };
  const outcome = error instanceof LockLostError ? error.outcome : undefined;
  return outcome?.status === 'rejected' ? thrownByWork(outcome.reason, keys) : undefined;
}

/** Whether the work has only passed its signal's abort on, as `fetch` and Node's timers do. */
function isAbortOf(signal: AbortSignal | undefined, error: unknown): boolean {
  if (!signal?.aborted) return false;
  try {
    return error === signal.reason || (error as Error).cause === signal.reason;
  } catch {
    return false;
  }
}

async function sleep(time: number, signal: AbortSignal, { alarms }: Runtime): Promise<void> {
  if (signal.aborted) return;
  let wake = ignore;
  const alarm = new CallbackAlarm(() => wake());
  signal.addEventListener('abort', alarm.ring);
  alarms.set(alarm, performance.now() + time);
  await new Promise<void>((resolve) => (wake = resolve));
  signal.removeEventListener('abort', alarm.ring);
  alarms.clear(alarm);
}
