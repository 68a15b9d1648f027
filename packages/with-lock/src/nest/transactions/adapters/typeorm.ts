import { needsFreshReads } from '../../../lock/fencing/fenced-locks.js';
import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { trackStatement } from '../hooks/mysql.js';

/** The property that typeorm-transactional sets on each `DataSource` that it is given. */
const TRANSACTIONAL = '@transactional/data-source';
const PICKS_CONNECTION = 'defaultReplicationModeForReads';

interface DataSource {
  readonly manager: EntityManager;
  readonly options: { readonly type: string; readonly replication?: unknown };
  /** It takes no connection before its first query. */
  createQueryRunner(): { query(sql: string): unknown };
  transaction(body: () => unknown): unknown;
  query(sql: string): unknown;
}

interface EntityManager {
  /** What `dataSource` was called before TypeORM 1. */
  readonly connection: DataSource;
  readonly dataSource?: DataSource;
  readonly queryRunner?: { readonly isTransactionActive: boolean };
}

/** `DataSource.transaction` and typeorm-transactional both end in `EntityManager.transaction`. */
export const typeorm: Adapter<DataSource, EntityManager> = {
  library: 'TypeORM',
  isClient: (value) => hasMethods(value, 'createQueryRunner', 'getRepository', 'runMigrations'),
  firstUse: {
    file: /\/typeorm\/index\.js$/,
    methods: ({ DataSource, EntityManager }) => [
      { prototype: EntityManager?.prototype, method: 'transaction', clientOf: dataSourceOf },
      { prototype: DataSource?.prototype, method: PICKS_CONNECTION },
      { prototype: DataSource?.prototype, method: 'createQueryRunner' },
    ],
  },

  runnerOf: (dataSource) => dataSource.manager,
  method: 'transaction',
  classify: ({ queryRunner }) => (queryRunner?.isTransactionActive ? 'joins' : 'begins'),
  implicitTransactions(manager) {
    const database = dataSourceOf(manager);
    if (!Object.hasOwn(database, TRANSACTIONAL)) return undefined;
    return { database, isActive: () => database.manager.queryRunner !== undefined };
  },

  readFromPrimary(dataSource) {
    if (!dataSource.options.replication) return;
    intercept(dataSource, PICKS_CONNECTION, 'primary', (pick, self, args) =>
      needsFreshReads() ? 'master' : pick.apply(self, args),
    );
  },
  watchMysql(dataSource) {
    const { type } = dataSource.options;
    if (type === 'aurora-mysql') throw new TypeError(`its driver is ${type}`);
    if (type !== 'mysql' && type !== 'mariadb') return;
    for (const name of ['query', 'stream']) {
      intercept(dataSource.createQueryRunner(), name, 'mysql', (send, runner, args) => {
        trackStatement(runner, String(args[0]), (sql) => runner.query(sql));
        return send.apply(runner, args);
      });
    }
  },

  runTransaction: (dataSource, body) => dataSource.transaction(body),
  query: (dataSource, sql) => dataSource.query(sql),
};

function dataSourceOf(manager: EntityManager): DataSource {
  return manager.dataSource ?? manager.connection;
}
