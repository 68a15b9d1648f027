/** Milliseconds on the machine's monotonic clock, which all of its processes share. */
export function now(): number {
  return Number(process.hrtime.bigint() / 1_000n) / 1_000;
}

export interface Span {
  readonly from: number;
  readonly until: number;
}

/** How long two spans have in common. */
export function shared(a: Span, b: Span): number {
  return Math.max(0, Math.min(a.until, b.until) - Math.max(a.from, b.from));
}

export function seconds(ms: number): string {
  return `${(ms / 1_000).toFixed(1)} s`;
}
