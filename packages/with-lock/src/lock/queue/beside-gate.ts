import { ignore } from '../../ignore.js';
import type { Claim, Gate, Held } from './claim.js';

/**
 * Seats a reader beside a reader that is its own caller, ahead of all who wait. Behind a waiting writer
 * it would deadlock: the writer waits for the caller, and the caller for this call.
 */
export class BesideGate implements Gate {
  private readonly gate: Gate;
  readonly poll = ignore;
  readonly leave = ignore;

  constructor(
    callers: Gate,
    private readonly held: Held,
  ) {
    this.gate = callers instanceof BesideGate ? callers.gate : callers;
  }

  join(claim: Claim): void {
    this.held.holders.seat(claim, performance.now());
  }

  release(claim: Claim, held: Held, now: number): void {
    this.gate.release(claim, held, now);
  }

  abandoned(held: Held): void {
    this.gate.abandoned(held);
  }
}
