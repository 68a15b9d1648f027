/** Milliseconds on the machine's monotonic clock, so that readings of two processes compare. */
export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
