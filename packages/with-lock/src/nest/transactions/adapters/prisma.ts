import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { MysqlSnapshot } from '../hooks/mysql.js';
import { keepPrismaContexts, type QuerySender } from '../hooks/prisma-contexts.js';
import { limitTransaction } from '../hooks/wrap.js';

const DEFAULT_TIMEOUT = 5000;

interface PrismaClient extends QuerySender {
  /** A client is a Proxy that hides its prototype, and `$extends` makes another. This is the object behind them. */
  readonly _originalClient?: PrismaClient;
  readonly _activeProvider?: string;
  readonly _engineConfig?: { readonly transactionOptions?: TransactionOptions };
  readonly $connect?: unknown;
  /** On the client that a body is given, it calls back with that transaction. */
  _createPrismaPromise<T>(run: (transaction: { readonly id: string }) => Promise<T>): Promise<T>;
  $transaction(body: () => unknown): unknown;
  $queryRawUnsafe(sql: string): unknown;
}

interface TransactionOptions {
  readonly timeout?: number;
  readonly isolationLevel?: string;
}

type Body = (client: PrismaClient) => unknown;

/** By the id of their transaction. Prisma's engine sends the statements, so their text can't be seen. */
const snapshots = new Map<string | undefined, MysqlSnapshot>();

/** Up to version 7. */
export const prisma: Adapter<PrismaClient, PrismaClient> = {
  library: 'Prisma',
  isClient: (value) => hasMethods(value, '$connect', '$disconnect', '$extends'),
  clientBehind: (client: PrismaClient) => client._originalClient ?? client,

  runnerOf(client) {
    if (client._originalClient) return client;
    throw new TypeError('the client behind its Proxy was not found');
  },
  method: '$transaction',
  // The client that a body is given lacks `$connect`. A transaction on that is a savepoint.
  classify: (client) => (client.$connect ? 'begins' : 'joins'),
  begin(client, args) {
    const [body, given] = args as [Body, TransactionOptions | undefined];
    const usual = client._engineConfig?.transactionOptions;
    limitTransaction(given?.timeout ?? usual?.timeout ?? DEFAULT_TIMEOUT);
    if (client._activeProvider !== 'mysql' || !('_createPrismaPromise' in client)) return args;
    return args.with(0, withSnapshot(body, given?.isolationLevel ?? usual?.isolationLevel));
  },

  watchMysql(client) {
    if (client._activeProvider !== 'mysql') return;
    if (!('_createPrismaPromise' in client))
      throw new TypeError('its method _createPrismaPromise was not found');
    intercept(client, '_request', 'mysql', (request, self, args) => {
      snapshots.get((args[0] as { transaction?: { id?: string } }).transaction?.id)?.take();
      return request.apply(self, args);
    });
  },

  keepContexts: keepPrismaContexts,
  contextAdvice:
    'Its native engine drops that. Set engineType = "client" in the generator of schema.prisma, which needs Prisma 6.16 or later, and generate the client again.',

  runTransaction: (client, body) => client.$transaction(body),
  query: (client, sql) => client.$queryRawUnsafe(sql),
};

function withSnapshot(body: Body, level: string | undefined): Body {
  return async (client) => {
    const { id } = await client._createPrismaPromise(async (transaction) => transaction);
    const snapshot = new MysqlSnapshot(level, (sql) => client.$queryRawUnsafe(sql));
    snapshots.set(id, snapshot);
    try {
      return await body(client);
    } finally {
      snapshot.end();
      snapshots.delete(id);
    }
  };
}
