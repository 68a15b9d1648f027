import { randomInt } from 'node:crypto';
import { context, type LockContext } from '../../../lock/scope/context.js';
import { fencedDrivers, type FenceProbe } from '../../../lock/fencing/drivers.js';
import type { Adapter } from './adapter.js';

/** The frame of a transaction that is only begun to see whether it would become a scope. */
class TransactionTrial implements LockContext {
  readonly kind = 'probe';
  readonly holder = undefined;
  readonly scope = undefined;
  hasReachedScope = false;
  /** Code that the trial has started may run on in its frame, and its transactions are real. */
  isOver = false;

  /** Stands in for the library's method, so that the database is not touched. */
  reachedScope(): Promise<void> {
    this.hasReachedScope = true;
    return Promise.resolve();
  }
}

export function isTrial(frame: LockContext | undefined): frame is TransactionTrial {
  return frame !== undefined && 'isOver' in frame && frame.isOver === false;
}

/** Begins a transaction as the app would, and gives whether that arrives where transactions become scopes. */
export async function keepsLocks(adapter: Adapter<unknown>, client: unknown): Promise<boolean> {
  const trial = new TransactionTrial();
  await Promise.allSettled([
    context.run(trial, async () => adapter.transact?.(client, async () => undefined)),
  ]);
  trial.isOver = true;
  return trial.hasReachedScope;
}

/**
 * - `not reached`: the statement failed before any fenced driver had it.
 * - `no context`: a fenced driver got it, but could not have told which locks it was made beneath.
 */
export type Fencing = 'fenced' | 'not fenced' | 'not reached' | 'no context';

/** Sends a statement through the client, and resolves once a fenced driver has it, or it has ended. */
export function findFencing(adapter: Adapter<unknown>, client: unknown): Promise<Fencing> {
  return new Promise((resolve) => {
    const finish = (fencing: Fencing): void => {
      fencedDrivers.probes.delete(probe);
      resolve(fencing);
    };
    const probe: FenceProbe = {
      kind: 'probe',
      holder: undefined,
      scope: undefined,
      sql: `SELECT ${randomInt(2 ** 31)} AS nestjs_with_lock`,
      reachedDriver: (how) => finish(how === 'in its context' ? 'fenced' : 'no context'),
    };
    fencedDrivers.probes.add(probe);
    context
      .run(probe, async () => await adapter.query?.(client, probe.sql))
      .then(
        () => finish('not fenced'),
        () => finish('not reached'),
      );
  });
}
