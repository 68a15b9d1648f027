import { setTimeout as sleep } from 'node:timers/promises';
import type { Reply } from '../fleet.js';

/** Each caller makes its next call when its last has been answered, until `calls` have been made. */
export async function withCallers<T>(
  { callers, calls }: { callers: number; calls: number },
  call: (caller: number, index: number) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  let made = 0;
  await Promise.all(
    Array.from({ length: callers }, async (_, caller) => {
      while (made < calls) results.push(await call(caller, made++));
    }),
  );
  return results;
}

/** Starts calls on schedule, whether or not earlier ones have been answered. */
export function atRate<T>(
  { perSecond, calls }: { perSecond: number; calls: number },
  call: () => Promise<T>,
): Promise<T[]> {
  return Promise.all(
    Array.from({ length: calls }, (_, index) => sleep((index * 1000) / perSecond).then(call)),
  );
}

export function withStatus<Body>(status: number, replies: Reply<Body>[]): Reply<Body>[] {
  return replies.filter((reply) => reply.status === status);
}

export function countRepeats(values: number[]): number {
  return values.length - new Set(values).size;
}
