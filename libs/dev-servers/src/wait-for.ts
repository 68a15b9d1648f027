import { setTimeout as sleep } from 'node:timers/promises';

export const PATIENCE = 25_000;
const POLL_INTERVAL = 20;

type Falsy = false | 0 | '' | null | undefined;

/**
 * Polls until `condition` gives something truthy, and returns that. A condition that throws counts
 * as not met yet, and its last error is the cause of the timeout.
 */
export async function waitFor<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  what: string,
  timeout: number = PATIENCE,
): Promise<T> {
  const deadline = performance.now() + timeout;
  let cause: unknown;
  do {
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(POLL_INTERVAL);
  } while (performance.now() < deadline);
  throw new Error(`Waited ${timeout} ms for ${what}.`, { cause });
}
