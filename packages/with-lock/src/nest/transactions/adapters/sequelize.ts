import { needsFreshReads } from '../../../lock/fencing/fenced-locks.js';
import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { trackStatement } from '../hooks/mysql.js';

interface Sequelize {
  /** In version 6, `_cls` is the namespace that `Sequelize.useCLS` was given. */
  readonly constructor: { readonly _cls?: { get(name: 'transaction'): unknown } };
  readonly options: {
    readonly replication?: false | { readonly read?: { readonly length?: number } };
    readonly defaultTransactionNestMode?: string;
    readonly disableClsTransactions?: boolean;
  };
  readonly dialect: { readonly name: string; readonly Query: { readonly prototype: Query } };
  /** It hands out the connections in version 6, and `pool` does in version 7. */
  readonly connectionManager: object;
  readonly pool?: object;
  /** From version 7 on. */
  getCurrentClsTransaction?(): unknown;
  transaction(body: () => unknown): unknown;
  query(sql: string, options: object): unknown;
}

interface Query {
  readonly sequelize: Sequelize;
  readonly connection: object;
  readonly options: { readonly transaction?: unknown };
}

interface TransactionOptions {
  readonly transaction?: unknown;
  readonly nestMode?: string;
}

export const sequelize: Adapter<Sequelize, Sequelize> = {
  library: 'Sequelize',
  isClient: (value) => hasMethods(value, 'getQueryInterface', 'authenticate', 'define'),
  firstUse: {
    file: /\/(sequelize|@sequelize\/core)\/lib\/sequelize\.js$/,
    methods: ({ Sequelize }) =>
      ['transaction', 'query', 'queryRaw'].map((method) => ({
        prototype: Sequelize?.prototype,
        method,
      })),
  },

  runnerOf: (client) => client,
  method: 'transaction',
  classify(client, [options]) {
    const { transaction, nestMode = client.options.defaultTransactionNestMode } = (options ??
      {}) as TransactionOptions;
    const parent = transaction === undefined ? client.getCurrentClsTransaction?.() : transaction;
    return parent && nestMode !== 'separate' ? 'joins' : 'begins';
  },
  implicitTransactions(client) {
    if (client.getCurrentClsTransaction && !client.options.disableClsTransactions)
      return { database: client, isActive: () => Boolean(client.getCurrentClsTransaction?.()) };
    const { _cls: namespace } = client.constructor;
    return (
      namespace && { database: namespace, isActive: () => Boolean(namespace.get('transaction')) }
    );
  },

  readFromPrimary(client) {
    const { replication } = client.options;
    if (!replication || replication.read?.length === 0) return;
    const [source, name] = client.pool
      ? [client.pool, 'acquire']
      : [client.connectionManager, 'getConnection'];
    intercept(source, name, 'primary', (acquire, self, args) => {
      const options = args[0] as { readonly useMaster?: boolean } | undefined;
      if (options?.useMaster !== undefined || !needsFreshReads()) return acquire.apply(self, args);
      return acquire.call(self, { ...options, useMaster: true });
    });
  },
  watchMysql({ dialect }) {
    if (dialect.name !== 'mysql' && dialect.name !== 'mariadb') return;
    intercept(dialect.Query.prototype, 'run', 'mysql', (run, query, args) => {
      const { transaction } = query.options;
      trackStatement(query.connection, String(args[0]), (sql) =>
        query.sequelize.query(sql, { transaction, type: 'SELECT' }),
      );
      return run.apply(query, args);
    });
  },

  runTransaction: (client, body) => client.transaction(body),
  query: (client, sql) => client.query(sql, { logging: false }),
};
