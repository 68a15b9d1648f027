import { randomInt } from 'node:crypto';
import { fencedDrivers, type FenceProbe } from '../../../lock/fencing/drivers.js';
import { context, type LockContext } from '../../../lock/scope/context.js';
import type { Adapter } from './adapter.js';

/** The context of a transaction that is begun only to see whether it reaches the wrapped method. */
class TransactionProbe implements LockContext {
  readonly kind = 'probe';
  readonly holder = undefined;
  readonly scope = undefined;
  hasReachedScope = false;
  /** Code that the probe has started may run on in this context, and its transactions are real. */
  isOver = false;

  /** Stands in for the library's method, so that the database is not touched. */
  reachedScope(): Promise<void> {
    this.hasReachedScope = true;
    return Promise.resolve();
  }
}

export function isTransactionProbe(
  lockContext: LockContext | undefined,
): lockContext is TransactionProbe {
  return lockContext !== undefined && 'isOver' in lockContext && lockContext.isOver === false;
}

/** Begins a transaction as the app would, and gives whether it would keep its locks. */
export async function probeTransaction(
  adapter: Adapter<unknown>,
  client: unknown,
): Promise<boolean> {
  const probe = new TransactionProbe();
  await Promise.allSettled([
    context.run(probe, async () => adapter.runTransaction?.(client, async () => undefined)),
  ]);
  probe.isOver = true;
  return probe.hasReachedScope;
}

/**
 * - `not reached`: the statement failed before any fenced driver had it.
 * - `no context`: a fenced driver got it, but could not have told which locks it was made beneath.
 */
export type Fencing = 'fenced' | 'not fenced' | 'not reached' | 'no context';

/** Sends a statement through the client, and resolves once a fenced driver has it, or it has ended. */
export function probeFence(adapter: Adapter<unknown>, client: unknown): Promise<Fencing> {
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
