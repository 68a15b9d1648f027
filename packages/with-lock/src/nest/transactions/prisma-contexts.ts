import { context, type Frame } from '../../lock/call/context.js';
import { guards } from '../../lock/guard/guard.js';
import { logger } from '../logger.js';

/** The part of a Prisma client that gathers the queries of one tick. */
interface Loader {
  [KEEPS_CONTEXTS]?: true;
  request: (request: object) => unknown;
  readonly options: {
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

/**
 * Makes a Prisma client send each query in the async context that made it. By itself, Prisma sends
 * the queries of one tick, from all transactions, in the context of the first caller. A guard would
 * then check one holder's write against another's lock.
 */
export function keepPrismaContexts(client: QuerySender): void {
  if (guards.length === 0 || warnedOf.has(client)) return;
  const loader = client._requestHandler?.dataloader;
  if (isLoader(loader)) return keepContexts(loader);
  warnedOf.add(client);
  logger.warn(
    `The fence does not know Prisma ${String(client._clientVersion)}, and may miss the writes of $transaction([...]). ` +
      'Use the form that takes a callback, and report this.',
  );
}

function keepContexts(loader: Loader): void {
  if (loader[KEEPS_CONTEXTS]) return;
  const { request, options } = loader;
  const { singleLoader, batchLoader } = options;
  const frames = new WeakMap<object, Frame | undefined>();
  const whereMade = (made: object, send: () => unknown): unknown =>
    context.run(frames.get(made) as Frame, send);
  loader[KEEPS_CONTEXTS] = true;
  loader.request = (made) => {
    frames.set(made, context.getStore());
    return request.call(loader, made);
  };
  options.singleLoader = (made) => whereMade(made, () => singleLoader.call(options, made));
  // The first query's context will do, since a batch is either one transaction's or has only reads.
  options.batchLoader = (batch) => whereMade(batch[0], () => batchLoader.call(options, batch));
}

function isLoader(loader: Partial<Loader> | undefined): loader is Loader {
  const parts = [loader?.request, loader?.options?.singleLoader, loader?.options?.batchLoader];
  return parts.every((part) => typeof part === 'function');
}
