import { needsFreshReads } from '../../../lock/fencing/fenced-locks.js';
import { isOfClass } from '../../common/discovery.js';
import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { trackStatement } from '../hooks/mysql.js';

/** The methods of a database `withReplicas` that pick a replica, as `query` does. In version 1 none does. */
const READS = ['select', 'selectDistinct', 'selectDistinctOn', '$count', '$with', 'with'] as const;

type Database = Record<(typeof READS)[number], (...args: unknown[]) => unknown> & {
  /** `withReplicas` gives an object that passes transactions on to this one. */
  readonly $primary?: Database;
  readonly query: unknown;
  readonly dialect: object;
  readonly session: { prepareQuery(query: object): { execute(): unknown } };
  transaction(body: () => unknown): unknown;
  execute(sql: string): unknown;
};

const routed = new WeakSet<Database>();

/** A transaction overrides the method with one for savepoints, so those never come here. */
export const drizzle: Adapter<Database> = {
  library: 'Drizzle',
  isClient: (value) => hasMethods(value, '$with', 'selectDistinct', 'insert'),
  firstUse: {
    // Version 1 has only ES modules, of which `require` lists just those that the app has named.
    file: /\/drizzle-orm\/(\w+-core\/db\.cjs|.+\.js)$/,
    methods: (exported) =>
      Object.keys(exported)
        .filter((name) => name.endsWith('Database'))
        .map((name) => ({ prototype: exported[name]?.prototype, method: 'transaction' })),
  },

  runnerOf: (database) => database.$primary ?? database,
  method: 'transaction',
  classify: () => 'begins',

  readFromPrimary(database) {
    const { $primary: primary } = database;
    if (!primary || routed.has(database)) return;
    routed.add(database);
    for (const name of READS.filter((one) => Object.hasOwn(database, one))) {
      intercept(database, name, 'primary', (read, self, args) =>
        needsFreshReads() ? primary[name](...args) : read.apply(self, args),
      );
    }
    const query = Object.getOwnPropertyDescriptor(database, 'query');
    if (!query?.get) return;
    Object.defineProperty(database, 'query', {
      get: (): unknown => (needsFreshReads() ? primary.query : query.get?.call(database)),
    });
  },
  watchMysql({ dialect, session }) {
    if (!isOfClass(dialect, /^MySql/)) return;
    // Other drivers begin a transaction with no statement that could be tracked.
    if (!isOfClass(session, /^MySql2/)) throw new TypeError('its driver is not mysql2');
    intercept(session, 'prepareQuery', 'mysql', (prepare, self, args) => {
      trackStatement(self, (args[0] as { sql: string }).sql, (sql) =>
        self.prepareQuery({ sql, params: [] }).execute(),
      );
      return prepare.apply(self, args);
    });
  },

  runTransaction: (database, body) => database.transaction(body),
  query: (database, sql) => database.execute(sql),
};
