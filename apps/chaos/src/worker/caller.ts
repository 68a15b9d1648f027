import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { PerKey } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import type { Coordinator } from './coordinator.js';
import type { FencedCopy } from './fenced-copy.js';
import type { Held, Lock, Work } from './lock.js';
import type { Briefing } from './protocol.js';
import type { Job } from './workload.js';

const CHECK_INTERVAL = 20;

interface Variation {
  /** Another way to get the lock than `Lock.run`. */
  readonly take?: (work: Work) => Promise<unknown>;
  readonly onRead?: () => void;
}

/** Makes calls, and records each step. On a counter's key, a call reads it and writes it plus one. */
export class Caller {
  private count = 0;

  constructor(
    private readonly briefing: Briefing,
    private readonly lock: Lock,
    private readonly coordinator: Coordinator,
    private readonly fencedCopy: FencedCopy,
    private readonly record: Recorder,
  ) {}

  /** Never rejects: how the call ended is in the history. */
  async call(job: Job, { take, onRead }: Variation = {}): Promise<void> {
    const { worker, process } = this.briefing;
    const call = `${process}#${++this.count}`;
    this.record({ type: 'called', call, at: now(), worker, process, ...job });
    try {
      const work: Work = (held) => this.work(call, job, held, onRead);
      await (take ? take(work) : this.lock.run(job, work));
      this.record({ type: 'ended', call, at: now(), outcome: 'done' });
    } catch (error) {
      const outcome = this.lock.outcomeOf(error);
      const detail = outcome === 'busy' ? undefined : describe(error);
      this.record({ type: 'ended', call, at: now(), outcome, detail });
    }
  }

  /** Careless on purpose: it writes even when told of a loss, so only the fence can stop it. */
  private async work(call: string, job: Job, held: Held, onRead?: () => void): Promise<void> {
    const access = { call, enteredAt: now(), keys: job.keys };
    this.record({ type: 'entered', call, at: access.enteredAt, fences: held.fences });
    const check = this.checker(call, held);
    check();
    const passTime = async (): Promise<void> => {
      onRead?.();
      for (const end = now() + job.work; now() < end; check()) {
        await sleep(Math.min(CHECK_INTERVAL, Math.max(1, end - now())));
      }
    };
    if (this.briefing.settings.keys.includes(job.keys[0]!)) {
      const unfenced = plusOne(await this.coordinator.ask({ type: 'read', ...access }));
      const fenced = await this.fencedCopy.increment(job, passTime);
      await this.coordinator.ask({ type: 'write', ...access, counters: { fenced, unfenced } });
      check();
    } else {
      await passTime();
    }
    this.record({ type: 'worked', call, at: now() });
  }

  private checker(call: string, held: Held): () => void {
    let told = false;
    return (): void => {
      // Read first: a freeze after the check must not stretch the time that counts as valid.
      const at = now();
      try {
        held.assertHeld();
      } catch {
        if (!told) this.record({ type: 'told', call, at });
        told = true;
        return;
      }
      this.record({ type: 'valid', call, at });
    };
  }
}

function plusOne(values: PerKey): PerKey {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value + 1]));
}

function describe(error: unknown): string {
  return error instanceof Error && 'detail' in error ? String(error.detail) : String(error);
}
