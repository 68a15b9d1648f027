import { hasMethods, type Adapter } from '../adapter.js';

interface MikroORM {
  /** It stands for the `EntityManager` of the async context. */
  readonly em: { getConnection(): object; isInTransaction(): boolean };
}

/**
 * `em.transactional` flushes after the user's body, and a loss may come during that. The
 * connection's method runs both as its body, and is behind `@Transactional()` and `flush()` too.
 */
export const mikroOrm: Adapter<MikroORM> = {
  library: 'MikroORM',
  isClient: (value) => 'em' in value && hasMethods(value, 'getMetadata', 'discoverEntity', 'close'),
  runnerOf: ({ em }) => em.getConnection(),
  method: 'transactional',
  classify: (_connection, [, options]) =>
    (options as { ctx?: unknown })?.ctx ? 'joins' : 'begins',
  ambient: (database, orm) => orm && { database, isActive: () => orm.em.isInTransaction() },
};
