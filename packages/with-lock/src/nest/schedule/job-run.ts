import { LockCancelledError, LockUnavailableError } from '../../common/errors.js';
import { ignore } from '../../common/ignore.js';
import { describeError } from '../../common/text.js';
import type { Work } from '../../lock/call/spec.js';
import { SHUTTING_DOWN } from '../../lock/drain.js';
import type { LockEngine } from '../../lock/engine.js';
import type { CallSite } from '../../lock/support/runtime.js';
import { whenAborted } from '../../lock/support/signals.js';
import { sleepUntil } from '../../lock/support/sleep.js';
import type { Tick } from './tick.js';

const LARGEST_CLOCK_DIFFERENCE = 30_000;
/** The module's `wait` is capped at this. It may be `Infinity`, and a tick's key must outlast it. */
const LONGEST_DEFAULT_WAIT = 60_000;
const OUTAGE_POLL = 100;
const AGAIN = Symbol('again');

/**
 * One call of a method with `@OncePerTick`. It takes two locks, and waits for neither if it is busy:
 *
 * 1. The tick's key. Its `minHold` keeps it until no instance can still ask for that tick.
 * 2. The job's key, for as long as the work runs, so that runs never overlap.
 */
export class JobRun {
  private stage: 'taking the tick' | 'taking the job' | 'working' = 'taking the tick';
  private readonly wait: number;
  private readonly deadline: number;
  /** How the log refers to this call. */
  private subject = 'a call';

  constructor(
    private readonly engine: LockEngine,
    private readonly key: string,
    private readonly site: CallSite,
    private readonly work: () => unknown,
  ) {
    this.wait = site.wait ?? Math.min(engine.runtime.settings.wait, LONGEST_DEFAULT_WAIT);
    this.deadline = performance.now() + this.wait;
  }

  async start(tick: Tick | 'late' | 'none'): Promise<unknown> {
    if (!this.engine.runtime.settings.leaders) return undefined;
    if (tick === 'late') return this.skip('its schedule fired over a minute late.');
    if (tick !== 'none') this.subject = `the tick of ${new Date(tick.at).toISOString()}`;
    try {
      return await (tick === 'none' ? this.runJob(ignore) : this.runTick(tick));
    } catch (error) {
      // A call by hand gets the error, as does one whose work has begun. A scheduled tick is only logged.
      if (tick === 'none' || this.stage === 'working') throw error;
      if (error instanceof LockCancelledError) return this.skip(SHUTTING_DOWN);
      if (error instanceof LockUnavailableError) return this.skip(describeError(error.cause));
      throw error;
    }
  }

  private async runTick({ at, until }: Tick): Promise<unknown> {
    const lastGrantAt = until + this.wait + this.engine.runtime.settings.storeTimeout;
    const site: CallSite = {
      name: `${this.site.name} tick`,
      caller: this.site.caller,
      ttl: this.site.ttl,
      minHold: lastGrantAt - Date.now() + LARGEST_CLOCK_DIFFERENCE,
      // The job's own lock guards the work, and reports on it.
      fenced: false,
      onLost: 'return',
      isEndless: true,
    };
    let run: Promise<unknown> | undefined;
    const work = (): Promise<unknown> | undefined => {
      // After a long freeze, the key may be free only because another instance's `minHold` is over.
      if (Date.now() > lastGrantAt) return this.skip('this process was held up for too long.');
      // Hold the tick's lock until the job's call ends, so that a shutdown between the two locks
      // waits for the run. Let go if the job loses its lock, since that work may never end.
      return new Promise((end) => void (run = this.runJob(end)).then(end, end));
    };
    await this.tryFor(`${this.key}@${new Date(at).toISOString()}`, site, work, ignore);
    return run;
  }

  private runJob(onLoss: (event?: unknown) => void): Promise<unknown> {
    this.stage = 'taking the job';
    const work: Work = ({ signal }) => {
      this.stage = 'working';
      whenAborted(signal, onLoss);
      return this.work();
    };
    return this.tryFor(this.key, this.site, work, () =>
      this.skip('the last run still has the lock.'),
    );
  }

  /** Tries the key once, and again for as long as the store is unavailable and the `wait` lasts. */
  private async tryFor(key: string, site: CallSite, work: Work, onBusy: () => void) {
    const { engine, deadline } = this;
    const { alarms, store } = engine.runtime;
    const spec = { keys: [key], site: { ...site, wait: 0 }, work, signal: undefined, onBusy };
    while (!this.leavesItToOthers) {
      const isLast = performance.now() >= deadline;
      const result = await engine.run({ ...spec, onUnavailable: isLast ? undefined : () => AGAIN });
      if (result !== AGAIN) return result;
      do await sleepUntil(Math.min(performance.now() + OUTAGE_POLL, deadline), alarms);
      while (store.outage(key) && performance.now() < deadline && !this.leavesItToOthers);
    }
    return this.skip(SHUTTING_DOWN);
  }

  /** Once a shutdown has begun, another instance is the better one to take a tick. */
  private get leavesItToOthers(): boolean {
    return this.stage === 'taking the tick' && !this.engine.elections.mayLead;
  }

  private skip(why: string): undefined {
    const message = `${this.site.caller} skipped ${this.subject}: ${why}`;
    this.engine.runtime.reporter.write('tickSkipped', message);
  }
}
