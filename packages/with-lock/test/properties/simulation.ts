import { setImmediate as settlePromises } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { LockEngine } from '../../src/lock/engine.js';
import { RedisLockService } from '../../src/nest/redis-lock.service.js';
import { ModelStore } from './model-store.js';
import { Program } from './program.js';
import type { Fault, Scenario } from './scenarios.js';
import { APPS } from './scenarios.js';

export const STORE_TIMEOUT = 200;
export const SHUTDOWN_TIMEOUT = 100;
const MOST_STEPS = 20_000;
const SETTINGS = {
  prefix: '',
  ttl: 100,
  wait: 60,
  storeTimeout: STORE_TIMEOUT,
  maxWaiters: 99,
  leaders: true,
  shutdownTimeout: SHUTDOWN_TIMEOUT,
};
const fail = (): never => {
  throw new Error('thrown');
};
const BROKEN_LOGGER = { log: fail, warn: fail, error: fail };

/** Plays a scenario on real engines under fake timers. */
export class Simulation {
  readonly store: ModelStore;
  readonly engines: LockEngine[];
  readonly program: Program;
  /** How far the clock has run ahead of the timers. */
  blocked = 0;
  shutdown: { at: number; endedAt?: number } | undefined;
  /** What the operator's tools have overlooked. */
  readonly oversights: string[] = [];
  private readonly apps: RedisLockService[];

  private constructor({ network, faults }: Scenario) {
    this.store = new ModelStore(network);
    this.engines = Array.from(
      { length: APPS },
      () => new LockEngine(this.store, SETTINGS, BROKEN_LOGGER),
    );
    this.apps = this.engines.map((engine) => new RedisLockService(engine));
    this.program = new Program(this.apps, this.store, () => this.schedule(faults));
    // What it throws can't be turned into text either.
    this.engines[0]!.runtime.reporter.observe(() => {
      throw Object.create(null);
    });
  }

  /** Resolves when no timer is left. */
  static async of(scenario: Scenario): Promise<Simulation> {
    jest.useFakeTimers({ now: 0, doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
    try {
      const simulation = new Simulation(scenario);
      const { program } = simulation;
      performance.now = () => Date.now() + simulation.blocked;
      for (const { app, step } of scenario.steps) void program.play(step, app, []);
      simulation.schedule(scenario.faults);
      for (let step = 0; step < MOST_STEPS; step++) {
        // The engine may pause twice: for answers before a late alarm, and for the event loop.
        for (let turn = 0; turn < 3; turn++) await settlePromises();
        program.noteUnwarnedHolders();
        if (jest.getTimerCount() === 0) return simulation;
        jest.advanceTimersToNextTimer();
        // Now too, or a late signal would pass because the timer that aborts it is the next one.
        program.noteUnwarnedHolders();
      }
      throw new Error('The engines never came to rest.');
    } finally {
      jest.useRealTimers();
    }
  }

  private schedule(faults: readonly Fault[]): void {
    const due = faults.filter(({ afterHolds }) => afterHolds === this.program.holds.length);
    for (const fault of due) setTimeout(() => this.strike(fault), fault.delay);
  }

  private strike({ kind, key, lasts }: Fault): void {
    if (kind === 'block') this.blocked += lasts;
    if (kind === 'outage') this.store.awayUntil = performance.now() + lasts;
    if (kind === 'silence') this.store.silentUntil = performance.now() + lasts;
    if (kind === 'evict') this.store.delete(key, false);
    if (kind === 'force') void this.freeByForce(key);
    if (kind === 'shutdown' && !this.shutdown) void this.shutDown();
  }

  /** No time passes meanwhile, but a request with no delay may arrive. */
  private async freeByForce(key: string): Promise<void> {
    const spellings = [...this.store.queues.keys()].filter(
      (other) => other.toLowerCase() === key.toLowerCase(),
    );
    const isHeld = (spelling: string) => this.store.current(spelling).length > 0;
    // A call may have its key as written for a moment before it has the common spelling.
    if (!isHeld(key.toLowerCase())) return;
    const before = spellings.flatMap((spelling) => this.store.current(spelling));
    const stillRunning = () =>
      before.filter(
        (lease) => !lease.releaseAsked && this.store.current(lease.key).includes(lease),
      );
    if (!(await this.apps[1]!.inspect(key)) && stillRunning().length > 0)
      this.oversights.push(`inspect missed ${key}`);
    await this.apps[1]!.forceRelease(key);
    this.oversights.push(...stillRunning().map((left) => `forceRelease left ${left.key}`));
  }

  private async shutDown(): Promise<void> {
    const shutdown: Simulation['shutdown'] = (this.shutdown = { at: performance.now() });
    await this.engines[0]!.drain();
    await this.engines[0]!.close();
    shutdown.endedAt = performance.now();
  }
}
