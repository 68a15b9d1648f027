import { runUnawaited, Transaction } from '../../lock/call/transaction.js';
import { prototypesOf } from '../discovery.js';
import type { Adapter } from './adapter.js';

type Callable = (this: unknown, ...args: unknown[]) => unknown;

/** A wrapped method answers to this with the client of each runner that was found. */
const CLIENTS = Symbol.for('nestjs-with-lock:clients');

/**
 * Wraps the adapter's method where the runner has it from. A class is shared by all apps in the
 * process, so it is wrapped once for them all. Throws if the method is not there.
 */
export function wrapMethod(adapter: Adapter<unknown>, runner: object, client?: unknown): void {
  const { method: name } = adapter;
  const owner = [runner, ...prototypesOf(runner)].find((one) => Object.hasOwn(one, name));
  const methods = owner as Record<string, Callable & { [CLIENTS]?: WeakMap<object, unknown> }>;
  const method = methods?.[name];
  if (typeof method !== 'function') throw new TypeError(`its method ${name} was not found`);
  const clients = method[CLIENTS] ?? new WeakMap<object, unknown>();
  if (client) clients.set(runner, client);
  if (method[CLIENTS]) return;
  // A Proxy keeps all that can be seen of the method, such as its name and that it is async.
  methods[name] = new Proxy(method, {
    get: (target, key) => (key === CLIENTS ? clients : Reflect.get(target, key)),
    apply(target, self: object, args: unknown[]) {
      const kind = adapter.classify(self, args);
      if (kind === 'is not awaited') return runUnawaited(() => target.apply(self, args));
      const at = args.findLastIndex((arg) => typeof arg === 'function');
      if (kind === 'joins' || at === -1 || Transaction.isBeginning) return target.apply(self, args);
      const transaction = new Transaction(adapter.ambient?.(self, clients.get(self)));
      return transact(transaction, args[at] as Callable, (body) =>
        target.apply(self, args.with(at, body)),
      );
    },
  });
}

function transact(
  transaction: Transaction,
  body: Callable,
  call: (body: Callable) => unknown,
): unknown {
  let hasReturned = false;
  // A Proxy keeps the body's name, which a library may put in its messages.
  const checked = new Proxy(body, {
    apply: (_body, self, args: unknown[]) =>
      transaction.runBody(() => body.apply(self, args), hasReturned),
  });
  const result = transaction.run(() => call(checked));
  hasReturned = true;
  return result;
}
