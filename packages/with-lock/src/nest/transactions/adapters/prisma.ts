import { hasMethods, type Adapter } from '../adapter.js';
import { keepPrismaContexts, type QuerySender } from '../prisma-contexts.js';

interface PrismaClient extends QuerySender {
  /** A client is a Proxy that hides its prototype, and `$extends` makes another. This is the object behind them. */
  readonly _originalClient: PrismaClient;
  readonly $connect?: unknown;
}

export const prisma: Adapter<PrismaClient, PrismaClient> = {
  library: 'Prisma',
  isClient: (value) => hasMethods(value, '$connect', '$disconnect', '$extends'),
  prepare: keepPrismaContexts,
  runnerOf: (client) => client._originalClient,
  method: '$transaction',
  // The client that a body is given lacks `$connect`. A transaction on that is a savepoint.
  classify: (client) => (client.$connect ? 'begins' : 'joins'),
};
