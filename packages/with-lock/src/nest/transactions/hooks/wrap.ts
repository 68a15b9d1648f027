import { context } from '../../../lock/scope/context.js';
import { runUnawaited, Transaction } from '../../../lock/scope/transaction.js';
import type { Adapter } from './adapter.js';
import { intercept, type Method } from './intercept.js';
import { isTransactionProbe } from './probes.js';

/** Makes each transaction that the adapter's method begins a scope. Throws if the method is not there. */
export function wrapTransactions(adapter: Adapter<unknown>, runner: object): void {
  intercept(runner, adapter.method, 'transactions', (method, self, args) => {
    const kind = adapter.classify(self, args);
    if (kind === 'is not awaited') return runUnawaited(() => method.apply(self, args));
    const at = args.findLastIndex((arg) => typeof arg === 'function');
    if (kind === 'joins' || at === -1) return method.apply(self, args);
    const lockContext = context.getStore();
    if (isTransactionProbe(lockContext)) return lockContext.reachedScope();
    const begin = (given: unknown[]): unknown =>
      method.apply(self, adapter.begin?.(self, given) ?? given);
    if (Transaction.beginning) return begin(args);
    const transaction = new Transaction(adapter.implicitTransactions?.(self));
    return runAsScope(transaction, args[at] as Method, (body) => begin(args.with(at, body)));
  });
}

function runAsScope(
  transaction: Transaction,
  body: Method,
  call: (body: Method) => unknown,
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

/** Records the library's time limit for the transaction that is being begun. */
export function limitTransaction(time: number): void {
  const { beginning } = Transaction;
  if (beginning) beginning.timeLimit = time;
}
