import type { Tick, Ticks } from './tick.js';

/** A call this part of a period after the last one comes from the timer's next firing. */
const NEARLY_A_PERIOD = 0.9;

/** Each instance counts an interval from its own boot. So a tick is one period of the wall clock, counted from 1970. */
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
    // A timer that fires at the very start of one period may fire next at the very end of it.
    if (at === last.at && now - last.calledAt > period * NEARLY_A_PERIOD) at += period;
    if (at !== last.at) this.last = { at, calledAt: now };
    return { at, until: at + period };
  }
}
