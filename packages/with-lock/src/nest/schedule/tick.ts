/** One firing of a schedule. Its times are on the wall clock. */
export interface Tick {
  /** When it was due. All instances agree on this, whatever their clocks say, so it names the tick. */
  readonly at: number;
  /** No call after this time belongs to it. */
  readonly until: number;
}

/** Tells to which tick of a method's schedule a call belongs. */
export interface Ticks {
  /** `late` if the schedule has fired long after it was due, and `none` for a call that it did not make. */
  at(now: number): Tick | 'late' | 'none';
}
