import { context } from '../../lock/call/context.js';
import { User } from '../claims/user.js';
import type { ClientClass, PgQuery, Submittable } from '../pg-shapes.js';
import { ClientLink } from './client-link.js';
import { inFrame, type Driver } from './driver.js';

const FENCED = Symbol.for('nestjs-with-lock:fenced-client');
/** A private field would throw where an app has put a Proxy around the client. */
const LINK = Symbol('link');

export function isFenced(Client: ClientClass): boolean {
  return FENCED in Client;
}

/** Gives a client that checks the statements that are made beneath a lock. */
export function fencedClientClass(Plain: ClientClass, driver: Driver): ClientClass {
  return class Client extends Plain {
    static readonly [FENCED] = true;
    declare readonly [LINK]: ClientLink;

    constructor(config?: unknown) {
      super(config);
      const link = new ClientLink(this, new User('client', Plain, config), driver);
      Object.defineProperty(this, LINK, { value: link });
    }

    /** The socket outlives the lock that it may be opened beneath, so it must not inherit that. */
    override connect(...args: [callback?: (...results: unknown[]) => void]): unknown {
      const frame = context.getStore();
      const [callback] = args;
      if (frame && callback) args = [(...results) => inFrame(frame, () => callback(...results))];
      return inFrame(undefined, () => super.connect(...args));
    }

    override query(...args: [config: unknown, values?: unknown, callback?: unknown]): unknown {
      const link = this[LINK];
      const frame = context.getStore();
      const [config, values, callback] = args;
      if (!link.mustSee(frame) || config === undefined || config === null)
        return super.query(...args);
      if (typeof (config as Submittable).submit === 'function') {
        link.watch(config as Submittable, frame, 'the app');
        return super.query(...args);
      }
      const query = new driver.pg.Query(config, values, callback);
      const result = prepare(query, config);
      link.watch(query, frame, 'the driver');
      super.query(query);
      return result;
    }

    override end(...args: [callback?: () => void]): unknown {
      const closing = this[LINK].leave();
      if (!closing) return super.end(...args);
      const [callback] = args;
      const ended = Promise.all([super.end(), closing]).then(() => callback?.());
      return callback ? undefined : ended;
    }
  };
}

/** Does for a query what pg does when it makes one itself, and gives what `client.query` returns. */
function prepare(query: PgQuery, config: unknown): Promise<unknown> | undefined {
  query.query_timeout = (config as Submittable).query_timeout;
  if (typeof query.callback === 'function') return undefined;
  if (query.callback) throw new TypeError('callback is not a function');
  return new Promise((resolve, reject) => {
    query.callback = (error: Error | null, result: unknown) =>
      error ? reject(error) : resolve(result);
  }).catch((error: Error) => {
    // This stack leads back to the app's code, and not to the socket.
    Error.captureStackTrace(error);
    throw error;
  });
}
