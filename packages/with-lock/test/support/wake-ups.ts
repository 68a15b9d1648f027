import { expect } from '@jest/globals';
import { queued } from './observe.js';
import type { App } from './stage.js';

/** A waiter that nothing wakes takes 500 ms. */
export const WOKEN_WITHIN = 200;

/** One stall of the machine does not move it. */
export function median(numbers: number[]): number {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1]!;
}

export async function expectWakeUps(holder: App, waiter: App): Promise<void> {
  const delays = [];
  for (let round = 0; round < 5; round++) {
    const held = await holder.acquire('key');
    const granted = waiter.withLock('key', () => performance.now());
    await queued(holder, 'key');
    const releasedAt = performance.now();
    await held.release();
    delays.push((await granted) - releasedAt);
  }
  expect(median(delays)).toBeLessThan(WOKEN_WITHIN);
}
