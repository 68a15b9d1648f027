import { answerProbes, fencedDrivers } from '../../lock/fencing/drivers.js';
import { isBeneathFencedLock } from '../../lock/fencing/fenced-locks.js';
import { context } from '../../lock/scope/context.js';
import type { TableName } from '../database/options.js';
import type { ClientClass } from '../wire/pg-shapes.js';
import { runInContext } from './query-context.js';
import { QueryRouter, CANNOT_SEE_QUERIES } from './query-router.js';

const FENCED = Symbol.for('nestjs-with-lock:fenced-client');
/** A private field would throw where an app has put a Proxy around the client. */
const ROUTER = Symbol('router');

/**
 * Gives a client whose queries go through a `QueryRouter`. pg and any tracer get each call as it
 * was made.
 */
export function fencedClientClass(Plain: ClientClass, table: TableName): ClientClass {
  if (FENCED in Plain) return Plain;
  return class Client extends Plain {
    static readonly [FENCED] = true;
    declare readonly [ROUTER]?: QueryRouter;

    constructor(...args: unknown[]) {
      super(...args);
      fencedDrivers.hasClients = true;
      const { connection } = this;
      const queue = this._queryQueue ?? this.queryQueue;
      if (connection && Array.isArray(queue))
        Object.defineProperty(this, ROUTER, {
          value: new QueryRouter(this, connection, queue, table),
        });
    }

    /** Opens the socket beneath no lock, since it outlives the lock of whoever connects. */
    override connect(...args: [callback?: (...results: unknown[]) => void]): unknown {
      answerProbes();
      const lockContext = context.getStore();
      const [callback] = args;
      if (lockContext && callback)
        args = [(...results) => runInContext(lockContext, () => callback(...results))];
      return runInContext(undefined, () => super.connect(...args));
    }

    override query(...args: unknown[]): unknown {
      answerProbes(args[0]);
      const router = this[ROUTER];
      if (router) return router.watchCall(() => super.query(...args));
      // There is no router. A test double reaches no server, so it is let through. pg's native
      // client does reach one, as might a version of pg whose fields have changed.
      if (this.connectionParameters && isBeneathFencedLock(context.getStore()))
        throw new Error(CANNOT_SEE_QUERIES);
      return super.query(...args);
    }
  };
}
