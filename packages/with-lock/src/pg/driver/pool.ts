import { context } from '../../lock/call/context.js';
import { Origin } from '../checks/origin.js';
import { User } from '../claims/user.js';
import { guard } from '../guard.js';
import type { ClientClass, PoolClass } from '../pg-shapes.js';
import { fencedClientClass, isFenced } from './client.js';
import { handedOver, inFrame, type Driver } from './driver.js';

/** A private field would throw where an app has put a Proxy around the pool. */
const LEAVE = Symbol('leave');

/** Whether `connect` is being called by `query`, whose statement is then on its way already. */
let isQuerying = false;

/** Gives a pool of fenced clients. From its making to its end, holders claim their keys in its database. */
export function fencedPoolClass(Client: ClientClass, driver: Driver): PoolClass {
  const { pg, table } = driver;
  // Drizzle tells a pool from a client by the word "Pool" in the name of its class.
  return class FencedPool extends pg.Pool {
    declare readonly [LEAVE]?: () => Promise<void> | undefined;

    constructor(options?: unknown) {
      super(options);
      const Given = this.Client;
      const Plain = isFenced(Given) ? pg.Client : Given;
      if (Given === Plain)
        this.Client = Plain === pg.Client ? Client : fencedClientClass(Plain, driver);
      const user = new User('pool', Plain, this.options);
      try {
        const database = guard.databases.join(user, user.newClient(), table);
        Object.defineProperty(this, LEAVE, { value: () => database.leave(user, 'pool ended') });
      } catch {
        // No client can be made with these options. As on plain pg, the first query says why.
      }
    }

    override query(...args: unknown[]): unknown {
      isQuerying = true;
      try {
        return super.query(...args);
      } finally {
        isQuerying = false;
      }
    }

    /** The plain pool calls back in the async context of whoever has freed a connection. */
    override connect(callback?: (...results: unknown[]) => void): unknown {
      if (!callback) return super.connect();
      const frame = context.getStore();
      const origin = frame && isQuerying ? new Origin(frame) : undefined;
      isQuerying = false;
      return super.connect((...results) => {
        handedOver.origin = results[0] ? undefined : origin;
        try {
          inFrame(frame, () => callback(...results));
        } finally {
          if (results[0] || handedOver.origin) origin?.arrived();
          handedOver.origin = undefined;
        }
      });
    }

    /** What the app runs on each new connection is no part of the call that happened to need it. */
    override newClient(...args: unknown[]): unknown {
      return inFrame(undefined, () => super.newClient(...args));
    }

    override end(callback?: (error?: Error) => void): unknown {
      if (this.ending) return super.end(callback);
      const ended = (super.end() as Promise<void>).then(async () => {
        await this[LEAVE]?.();
        callback?.();
      });
      return callback ? undefined : ended;
    }
  };
}
