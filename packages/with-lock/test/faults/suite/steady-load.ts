import { sleep } from '../../support/observe.js';
import type { App } from '../../support/stage.js';

const CALL_EVERY = 50;

/**
 * Makes 20 calls a second on free keys, from just before the action until the calls that it has held up
 * have ended. Gives why any failed, and how long the slowest took.
 */
export async function underLoad(apps: App[], action: () => Promise<unknown>) {
  const calls: Promise<void>[] = [];
  const outcome = { failures: [] as string[], slowest: 0 };
  const timer = setInterval(() => {
    const startedAt = performance.now();
    const call = apps[calls.length % apps.length]!.withLock(`free:${calls.length}`, () => {
      outcome.slowest = Math.max(outcome.slowest, performance.now() - startedAt);
    });
    calls.push(
      call.catch(
        (error: Error) => void outcome.failures.push(((error.cause ?? error) as Error).message),
      ),
    );
  }, CALL_EVERY);
  try {
    await sleep(4 * CALL_EVERY);
    await action();
    await sleep(10 * CALL_EVERY);
  } finally {
    clearInterval(timer);
    await Promise.all(calls);
  }
  return outcome;
}
