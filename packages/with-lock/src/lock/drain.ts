import type { Call } from './call/call.js';
import { CallbackAlarm, type Alarms } from './support/alarms.js';

export const SHUTTING_DOWN = 'the app is shutting down.';

/** Cancels the waiters first, so that none of them gets a key that a holder gives up. */
export function endCalls(calls: readonly Call[], reason: string): void {
  for (const call of calls) call.cancel(SHUTTING_DOWN);
  for (const call of calls) call.abandon(reason);
}

/** The wait for an app's last calls. */
export class Drain {
  private readonly awaited: Set<Call>;
  private readonly timeout = new CallbackAlarm(() => {
    endCalls([...this.awaited], 'it outlasted the shutdownTimeout');
    this.onDrained();
  });

  constructor(
    calls: readonly Call[],
    private readonly alarms: Alarms,
    private readonly onDrained: () => void,
  ) {
    this.awaited = new Set(calls);
  }

  /** Ends at once the calls that might wait for ever, and the rest at the deadline. */
  start(deadline: number): void {
    this.alarms.set(this.timeout, deadline);
    // A test may have thrown away the fake timer that was running.
    this.alarms.restart();
    for (const call of this.awaited) if (mayWaitForEver(call)) call.cancel(SHUTTING_DOWN);
    this.endIfEmpty();
  }

  settled(call: Call): void {
    if (this.awaited.delete(call)) this.endIfEmpty();
  }

  private endIfEmpty(): void {
    if (this.awaited.size > 0) return;
    this.alarms.clear(this.timeout);
    this.onDrained();
  }
}

function mayWaitForEver({ wait, isWaiting, isNested }: Call): boolean {
  return wait === Infinity && isWaiting && !isNested;
}
