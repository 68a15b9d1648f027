import { hasMethods, type Adapter } from '../hooks/adapter.js';

interface TransactionHost {
  readonly _options?: { readonly wrapWithNestedTransaction?: unknown };
  isTransactionActive(): boolean;
  withTransaction(body: () => unknown): unknown;
}

/** It works with any database that this library supports, even one that has no adapter in this folder. */
export const clsTransactional: Adapter<TransactionHost, TransactionHost> = {
  library: '@nestjs-cls/transactional',
  isClient: (value) => hasMethods(value, 'withoutTransaction', 'isTransactionActive'),
  runnerOf: (host) => host,
  method: 'withTransaction',
  classify(host, [first]) {
    const propagation = typeof first === 'string' ? first : 'REQUIRED';
    if (propagation === 'REQUIRES_NEW') return 'begins';
    if (propagation !== 'REQUIRED' && propagation !== 'NESTED') return 'joins';
    // An adapter that has no savepoints answers NESTED with a new transaction.
    const canJoin = propagation === 'REQUIRED' || host._options?.wrapWithNestedTransaction;
    return canJoin && host.isTransactionActive() ? 'joins' : 'begins';
  },
  implicitTransactions: (host) => ({ database: host, isActive: () => host.isTransactionActive() }),
  runTransaction: (host, body) => host.withTransaction(body),
};
