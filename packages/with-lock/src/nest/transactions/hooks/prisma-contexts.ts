import { fencedDrivers } from '../../../lock/fencing/drivers.js';
import { isBeneathFencedLock } from '../../../lock/fencing/fenced-locks.js';
import { context, type LockContext } from '../../../lock/scope/context.js';
import { logger } from '../../common/logger.js';

/** The part of a Prisma client that batches the queries of one turn of the event loop. */
interface Loader {
  [KEEPS_CONTEXTS]?: true;
  request: (request: object) => unknown;
  readonly options: {
    /** Requests with the same answer are sent as one batch. */
    batchBy: (request: { readonly transaction?: unknown }) => string | undefined;
    singleLoader: (request: object) => unknown;
    batchLoader: (requests: readonly [object, ...object[]]) => unknown;
  };
}

export interface QuerySender {
  readonly _clientVersion?: unknown;
  readonly _requestHandler?: { readonly dataloader?: Partial<Loader> };
}

const KEEPS_CONTEXTS = Symbol.for('nestjs-with-lock:keeps-contexts');
const warnedOf = new WeakSet<QuerySender>();
const contextIds = new WeakMap<LockContext, number>();
let lastContextId = 0;

/**
 * Makes a Prisma client send each query in the async context that made it. By itself, Prisma sends
 * all queries of one turn of the event loop in the context of the first. The fence would then check
 * one holder's write against another's lock, and let a read come before its own claim.
 */
export function keepPrismaContexts(client: QuerySender): void {
  if (!fencedDrivers.isInUse || warnedOf.has(client)) return;
  const loader = client._requestHandler?.dataloader;
  if (isLoader(loader)) return keepContexts(loader);
  warnedOf.add(client);
  logger.warn(
    `The fence does not know Prisma ${String(client._clientVersion)}, and may miss what holders send in the same tick. ` +
      'Make their queries inside $transaction(callback), and report this.',
  );
}

function keepContexts(loader: Loader): void {
  if (loader[KEEPS_CONTEXTS]) return;
  const { request, options } = loader;
  const { batchBy, singleLoader, batchLoader } = options;
  const contexts = new WeakMap<object, LockContext | undefined>();
  const inContextOf = (query: object, send: () => unknown): unknown =>
    context.run(contexts.get(query), send);
  loader[KEEPS_CONTEXTS] = true;
  loader.request = (query) => {
    contexts.set(query, context.getStore());
    return request.call(loader, query);
  };
  options.batchBy = (query) => {
    const batch = batchBy.call(options, query);
    const lockContext = context.getStore();
    if (!batch || query.transaction || !lockContext || !isBeneathFencedLock(lockContext))
      return batch;
    if (!contextIds.has(lockContext)) contextIds.set(lockContext, ++lastContextId);
    return `${contextIds.get(lockContext)}:${batch}`;
  };
  options.singleLoader = (query) => inContextOf(query, () => singleLoader.call(options, query));
  // The first query's context will do, since a batch is one transaction's, one holder's, or beneath no lock.
  options.batchLoader = (batch) => inContextOf(batch[0], () => batchLoader.call(options, batch));
}

function isLoader(loader: Partial<Loader> | undefined): loader is Loader {
  const { batchBy, singleLoader, batchLoader } = loader?.options ?? {};
  const parts = [loader?.request, batchBy, singleLoader, batchLoader];
  return parts.every((part) => typeof part === 'function');
}
