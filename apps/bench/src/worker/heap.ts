/** Bytes of live objects. Workers run with --expose-gc. */
export function liveHeap(): number {
  gc!();
  return process.memoryUsage().heapUsed;
}
