import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { PerKey } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import type { Coordinator } from './coordinator.js';
import type { Held, Lock } from './lock.js';
import type { Briefing } from './protocol.js';
import type { Job } from './workload.js';

const CHECK_INTERVAL = 20;

/** Makes calls that read counters, work and write them back plus one, and records each step. */
export class Caller {
  private count = 0;

  constructor(
    private readonly briefing: Briefing,
    private readonly lock: Lock,
    private readonly coordinator: Coordinator,
    private readonly record: Recorder,
  ) {}

  /** Never rejects: how the call ended is in the history. */
  async call(job: Job, onRead?: () => void): Promise<void> {
    const { worker, process } = this.briefing;
    const { keys, wait } = job;
    const call = `${process}#${++this.count}`;
    this.record({ type: 'called', call, at: now(), worker, process, keys, wait });
    try {
      await this.lock.run(keys, wait, (held) => this.increment(call, job, held, onRead));
      this.record({ type: 'ended', call, at: now(), outcome: 'done' });
    } catch (error) {
      const outcome = this.lock.outcomeOf(error);
      const detail = outcome === 'busy' ? undefined : describe(error);
      this.record({ type: 'ended', call, at: now(), outcome, detail });
    }
  }

  /** Careless on purpose: it writes even when told of a loss, so only the fence can stop it. */
  private async increment(call: string, job: Job, held: Held, onRead?: () => void): Promise<void> {
    const access = { call, enteredAt: now(), keys: job.keys, fences: held.fences };
    this.record({ type: 'entered', call, at: access.enteredAt, fences: held.fences });
    const check = this.checker(call, held);
    check();
    const { fenced, unfenced } = await this.coordinator.ask({ type: 'read', ...access });
    onRead?.();
    for (const end = now() + job.work; now() < end; check()) {
      await sleep(Math.min(CHECK_INTERVAL, Math.max(1, end - now())));
    }
    const counters = { fenced: fenced && plusOne(fenced), unfenced: plusOne(unfenced) };
    await this.coordinator.ask({ type: 'write', ...access, counters });
    check();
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
