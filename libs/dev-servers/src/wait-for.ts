import { setTimeout as sleep } from 'node:timers/promises';

export const PATIENCE = 25_000;
/** Between these, the pause is a tenth of the wait so far: short waits end soon, and long ones cost little. */
const SHORTEST_PAUSE = 5;
const LONGEST_PAUSE = 200;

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
  const start = performance.now();
  const waited = (): number => performance.now() - start;
  let cause: unknown;
  do {
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(Math.min(Math.max(waited() / 10, SHORTEST_PAUSE), LONGEST_PAUSE));
  } while (waited() < timeout);
  throw new Error(`Waited ${timeout} ms for ${what}.`, { cause });
}
