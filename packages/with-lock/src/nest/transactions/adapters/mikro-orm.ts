import { needsFreshReads } from '../../../lock/fencing/fenced-locks.js';
import { isOfClass } from '../../common/discovery.js';
import { hasMethods, type Adapter } from '../hooks/adapter.js';
import { intercept } from '../hooks/intercept.js';
import { trackStatement } from '../hooks/mysql.js';
import { tryToCover } from '../hooks/uncovered.js';
import { kysely, type Kysely } from './kysely.js';

/** Where a connection keeps its ORM's global `EntityManager`, for every copy of this package. */
const MANAGER = Symbol.for('nestjs-with-lock:entity-manager');

/** The global one passes each call on to the `EntityManager` of the async context. */
interface EntityManager {
  readonly global: boolean;
  readonly config: { get(option: 'replicas'): readonly unknown[] | undefined };
  getConnection(): Connection;
  getPlatform(): object;
  isInTransaction(): boolean;
  fork(options: object): { transactional(body: () => unknown): unknown };
}

interface Connection {
  readonly [MANAGER]?: EntityManager;
  /** Version 6 is built on knex, and version 7 on kysely. */
  getKnex?(): { readonly client: { query(connection: object, sql: string): unknown } };
  execute(sql: string): unknown;
}

const watched = new WeakSet<Kysely>();

/**
 * It wraps the connection's method, and not `em.transactional`. That flushes after the user's body,
 * and a lock may be lost during the flush. The connection's method has both in its body, and also
 * serves `@Transactional()` and `flush()`.
 */
export const mikroOrm: Adapter<EntityManager, Connection> = {
  library: 'MikroORM',
  isClient: (value) =>
    ('em' in value && hasMethods(value, 'getMetadata', 'discoverEntity', 'close')) ||
    (hasMethods(value, 'fork', 'transactional', 'getUnitOfWork') && value.global === true),
  clientBehind: (found: EntityManager | { readonly em: EntityManager }) =>
    'em' in found ? found.em : found,
  firstUse: {
    file: /\/@mikro-orm\/[\w-]+\/index\.js$/,
    methods: ({ EntityManager }) => [
      {
        prototype: EntityManager?.prototype,
        method: 'fork',
        clientOf: (em: EntityManager) => (em.global ? em : undefined),
      },
    ],
  },
  prepare: (em) => void Object.defineProperty(em.getConnection(), MANAGER, { value: em }),

  runnerOf: (em) => em.getConnection(),
  method: 'transactional',
  classify: (_connection, [, options]) =>
    (options as { ctx?: unknown })?.ctx ? 'joins' : 'begins',
  implicitTransactions(database) {
    const em = database[MANAGER];
    return em && { database, isActive: () => em.isInTransaction() };
  },

  readFromPrimary({ config }) {
    if (!config.get('replicas')?.length) return;
    intercept(config, 'get', 'primary', (get, self, args) =>
      args[0] === 'preferReadReplicas' && needsFreshReads() ? false : get.apply(self, args),
    );
  },
  watchMysql(em) {
    if (!isOfClass(em.getPlatform(), /MySql/)) return;
    const connection = em.getConnection();
    const knex = connection.getKnex?.();
    if (!knex) return watchKysely(connection);
    for (const name of ['query', 'stream']) {
      intercept(knex.client, name, 'mysql', (send, client, args) => {
        const [socket, query] = args as [object, string | { sql: string }];
        // All of knex's dialects share these methods, so other clients come here too.
        if ((client as { dialect?: string }).dialect === 'mysql')
          trackStatement(socket, typeof query === 'string' ? query : query.sql, (sql) =>
            client.query(socket, sql),
          );
        return send.apply(client, args);
      });
    }
  },

  runTransaction: (em, body) => em.fork({ disableTransactions: false }).transactional(body),
  query: (em, sql) => em.getConnection().execute(sql),
};

/** The connection makes its kysely when it is first used, and must not be asked for it sooner. */
function watchKysely(connection: Connection): void {
  intercept(connection, 'getClient', 'mysql', (get, self, args) => {
    const client = get.apply(self, args) as Kysely;
    if (!watched.has(client))
      tryToCover('MikroORM', 'snapshots', () => kysely.watchMysql?.(client));
    watched.add(client);
    return client;
  });
}
