import { answerProbes, fencedDrivers } from '../../lock/fencing/drivers.js';
import { context } from '../../lock/scope/context.js';
import type { ClientClass, PoolClass } from '../wire/pg-shapes.js';
import { runInContext, QueryContext } from './query-context.js';

/** Set while `query` calls `connect`. The query then counts as made, though it has no connection yet. */
let isQuerying = false;

/** @param fencedForm Gives the fenced form of a class of client. */
export function fencedPoolClass(
  Plain: PoolClass,
  fencedForm: (Client: ClientClass) => ClientClass,
): PoolClass {
  // Drizzle tells a pool from a client by the word "Pool" in the name of its class.
  return class FencedPool extends Plain {
    constructor(...args: unknown[]) {
      super(...args);
      this.Client = fencedForm(this.Client);
      fencedDrivers.hasClients = true;
    }

    override query(...args: unknown[]): unknown {
      // The pool answers, since a client gets the query only once it has connected.
      answerProbes(args[0]);
      isQuerying = true;
      try {
        return super.query(...args);
      } finally {
        isQuerying = false;
      }
    }

    /** Calls back in the caller's async context. The plain pool uses that of whoever freed a connection. */
    override connect(callback?: (...results: unknown[]) => void): unknown {
      answerProbes();
      if (!callback) return super.connect();
      const lockContext = context.getStore();
      const queryContext = lockContext && isQuerying ? new QueryContext(lockContext) : undefined;
      isQuerying = false;
      return super.connect((...results) => {
        QueryContext.handedOver = results[0] ? undefined : queryContext;
        try {
          runInContext(lockContext, () => callback(...results));
        } finally {
          if (results[0] || QueryContext.handedOver) queryContext?.done();
          QueryContext.handedOver = undefined;
        }
      });
    }

    /** Runs beneath no lock. A hook for new connections is no part of the call that happened to need one. */
    override newClient(...args: unknown[]): unknown {
      return runInContext(undefined, () => super.newClient(...args));
    }
  };
}
