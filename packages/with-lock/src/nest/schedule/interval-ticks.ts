import type { Tick, Ticks } from './tick.js';

/** A call that comes this fraction of a period after the last one is the timer's next firing. */
const NEARLY_A_PERIOD = 0.9;

/**
 * The timers of different instances start at different times, so their firings can't name a tick. A
 * tick is one period of the wall clock, counted from 1970.
 */
export class IntervalTicks implements Ticks {
  private readonly period: number;
  private last = { at: -Infinity, calledAt: -Infinity };

  constructor(timeout: number) {
    // As `setInterval` reads it.
    this.period = Math.trunc(timeout >= 1 && timeout < 2 ** 31 ? timeout : 1);
  }

  at(now: number): Tick {
    const { period, last } = this;
    let at = now - (now % period);
    // A timer may fire at the very start of a period, and then a little early, in the same period.
    // That second call belongs to the next tick.
    if (at === last.at && now - last.calledAt > period * NEARLY_A_PERIOD) at += period;
    if (at !== last.at) this.last = { at, calledAt: now };
    return { at, until: at + period };
  }
}
