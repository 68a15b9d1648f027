import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { limitTransaction } from '../hooks/wrap.js';

/** It has no class, so the methods of each client are wrapped separately. */
interface Database {
  readonly contract: { readonly target: string };
  readonly raw: { sql(text: readonly string[]): { affectedCount(): { build(): object } } };
  runtime(): object;
  transaction(body: () => unknown): unknown;
  execute(plan: object): unknown;
}

/** It shares nothing with the earlier versions. A savepoint is made on the body's own client. */
export const prisma8: Adapter<Database, Database> = {
  library: 'Prisma',
  isClient: (value) => 'contract' in value && hasMethods(value, 'runtime', 'transaction', 'close'),

  runnerOf: (database) => database,
  method: 'transaction',
  classify: () => 'begins',
  begin(database, args) {
    try {
      watchTimeouts(database.runtime());
    } catch {
      // The client is closed, and its own method is about to say so. The time limit is not needed
      // for safety: no work starts once a transaction has timed out.
    }
    return args;
  },

  watchMysql({ contract: { target } }) {
    if (/mysql|mariadb/.test(target)) throw new TypeError(`its database is ${target}`);
  },

  runTransaction: (database, body) => database.transaction(body),
  query: (database, sql) => database.execute(database.raw.sql([sql]).affectedCount().build()),
};

/** A client's own `timeout` can be seen only where it is passed on to the connection. */
function watchTimeouts(runtime: object): void {
  intercept(runtime, 'connection', 'timeouts', async (connect, self, args) => {
    const connection = (await connect.apply(self, args)) as object;
    intercept(connection, 'transaction', 'timeouts', (begin, own, [options]) => {
      limitTransaction((options as { timeout?: number | null } | undefined)?.timeout ?? Infinity);
      return begin.call(own, options);
    });
    return connection;
  });
}
