import type { Batch, Operation, Request } from './operation.js';

/** Small enough that Redis works on one batch while this process fills the next. */
export const BATCH_SIZE = 128;

/** Groups the requests that can share a script call. Those of one slot stay in order. */
export function toBatches(operation: Operation<Request>, requests: Request[]): Batch<Request>[] {
  if (requests.length === 1) return [requests as Batch<Request>];
  const batches: Batch<Request>[] = [];
  const open = new Map<number, Batch<Request>>();
  for (const request of requests) {
    const latest = batches[batches.length - 1];
    const batch = latest?.[0].slot === request.slot ? latest : open.get(request.slot);
    const hasRoom = batch && batch.length < BATCH_SIZE && !batch[0].isAlone && !request.isAlone;
    if (hasRoom && operation.canJoin(batch[0], request)) {
      batch.push(request);
    } else {
      const next: Batch<Request> = [request];
      open.set(request.slot, next);
      batches.push(next);
    }
  }
  return batches;
}
