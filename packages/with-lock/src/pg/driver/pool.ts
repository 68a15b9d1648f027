import { context } from '../../lock/scope/context.js';
import { answerProbes, fence } from '../../lock/guard/fence.js';
import type { ClientClass, PoolClass } from '../wire/pg-shapes.js';
import { inFrame, Origin } from './origin.js';

/** Whether `connect` is being called by `query`, whose statement is then on its way already. */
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
      fence.hasClients = true;
    }

    override query(...args: unknown[]): unknown {
      // Its clients can't answer, since they get a query only once they have connected.
      answerProbes(args[0]);
      isQuerying = true;
      try {
        return super.query(...args);
      } finally {
        isQuerying = false;
      }
    }

    /** The plain pool calls back in the async context of whoever has freed a connection. */
    override connect(callback?: (...results: unknown[]) => void): unknown {
      answerProbes();
      if (!callback) return super.connect();
      const frame = context.getStore();
      const origin = frame && isQuerying ? new Origin(frame) : undefined;
      isQuerying = false;
      return super.connect((...results) => {
        Origin.handedOver = results[0] ? undefined : origin;
        try {
          inFrame(frame, () => callback(...results));
        } finally {
          if (results[0] || Origin.handedOver) origin?.arrived();
          Origin.handedOver = undefined;
        }
      });
    }

    /** What the app runs on each new connection is no part of the call that happened to need it. */
    override newClient(...args: unknown[]): unknown {
      return inFrame(undefined, () => super.newClient(...args));
    }
  };
}
