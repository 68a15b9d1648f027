import { isOfClass } from '../../common/discovery.js';
import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { trackStatement } from '../hooks/mysql.js';

export interface Kysely {
  /** It gives a builder, and touches no database. */
  transaction(): { execute(body: () => unknown): unknown };
  getExecutor(): { readonly adapter: object };
  executeQuery(query: object): unknown;
}

interface Connection {
  executeQuery(query: object): unknown;
}

const watched = new WeakSet<Connection>();

export const kysely: Adapter<Kysely> = {
  library: 'kysely',
  isClient: (value) => hasMethods(value, 'selectFrom', 'insertInto', 'destroy'),
  firstUse: {
    file: /\/kysely\/dist\/(\w+\/)?index\.js$/,
    methods: ({ Kysely }) => [{ prototype: Kysely?.prototype, method: 'transaction' }],
  },

  runnerOf: (db) => db.transaction(),
  method: 'execute',
  classify: () => 'begins',

  /** A connection can be seen only where it is handed out. */
  watchMysql(db) {
    if (!isOfClass(db.getExecutor().adapter, /^Mysql/)) return;
    intercept(
      db.getExecutor(),
      'provideConnection',
      'mysql',
      (provide, executor, [use, ...rest]) => {
        const watchAndUse = (connection: Connection): unknown => {
          if (!watched.has(connection) && isOfClass(executor.adapter, /^Mysql/)) watch(connection);
          watched.add(connection);
          return (use as (connection: Connection) => unknown)(connection);
        };
        return provide.call(executor, watchAndUse, ...rest);
      },
    );
  },

  runTransaction: (db, body) => db.transaction().execute(body),
  query: (db, sql) => db.executeQuery(rawQuery(sql)),
};

function watch(connection: Connection): void {
  for (const name of ['executeQuery', 'streamQuery']) {
    intercept(connection, name, 'mysql', (send, self, args) => {
      trackStatement(self, (args[0] as { sql: string }).sql, (sql) =>
        self.executeQuery(rawQuery(sql)),
      );
      return send.apply(self, args);
    });
  }
}

/** What `CompiledQuery.raw` gives. */
function rawQuery(sql: string): object {
  const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
  return { sql, query, parameters: [], queryId: { queryId: 'nestjs-with-lock' } };
}
