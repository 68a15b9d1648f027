import { context } from '../../lock/scope/context.js';
import { answerProbes, fence } from '../../lock/guard/fence.js';
import { isBeneathFencedLock } from '../../lock/guard/locks-over.js';
import type { TableName } from '../database/table.js';
import type { ClientClass } from '../wire/pg-shapes.js';
import { inFrame } from './origin.js';
import { Session, UNSEEN } from './session.js';

const FENCED = Symbol.for('nestjs-with-lock:fenced-client');
/** A private field would throw where an app has put a Proxy around the client. */
const SESSION = Symbol('session');

/** Gives a client whose queries pass through a session. It hands each call on to pg, and any tracer, untouched. */
export function fencedClientClass(Plain: ClientClass, table: TableName): ClientClass {
  if (FENCED in Plain) return Plain;
  return class Client extends Plain {
    static readonly [FENCED] = true;
    declare readonly [SESSION]?: Session;

    constructor(...args: unknown[]) {
      super(...args);
      fence.hasClients = true;
      const { connection } = this;
      const queue = this._queryQueue ?? this.queryQueue;
      if (connection && Array.isArray(queue))
        Object.defineProperty(this, SESSION, {
          value: new Session(this, connection, queue, table),
        });
    }

    /** The socket outlives the lock that it may be opened beneath, so it must not inherit that. */
    override connect(...args: [callback?: (...results: unknown[]) => void]): unknown {
      answerProbes();
      const frame = context.getStore();
      const [callback] = args;
      if (frame && callback) args = [(...results) => inFrame(frame, () => callback(...results))];
      return inFrame(undefined, () => super.connect(...args));
    }

    override query(...args: unknown[]): unknown {
      answerProbes(args[0]);
      const session = this[SESSION];
      if (session) return session.expect(() => super.query(...args));
      // A test double reaches no server. pg's native client does, and so might a later version.
      if (this.connectionParameters && isBeneathFencedLock(context.getStore()))
        throw new Error(UNSEEN);
      return super.query(...args);
    }
  };
}
