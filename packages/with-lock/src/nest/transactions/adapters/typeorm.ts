import Module from 'node:module';
import { hasMethods, type Adapter } from '../adapter.js';

/** The property that typeorm-transactional sets on each `DataSource` that it is given. */
const TRANSACTIONAL = '@transactional/data-source';
const TRANSACTIONAL_ENTRY = /[\\/]typeorm-transactional[\\/]dist[\\/]index\.js$/;

interface DataSource {
  readonly manager: EntityManager;
}

interface EntityManager {
  /** Its name before TypeORM 1. */
  readonly connection: DataSource;
  readonly dataSource?: DataSource;
  readonly queryRunner?: { readonly isTransactionActive: boolean };
}

/** `DataSource.transaction` and typeorm-transactional both end in `EntityManager.transaction`. */
export const typeorm: Adapter<DataSource, EntityManager> = {
  library: 'TypeORM',
  isClient: (value) => hasMethods(value, 'createQueryRunner', 'getRepository', 'runMigrations'),
  runnerOf: (dataSource) => dataSource.manager,
  loadedRunners,
  method: 'transaction',
  classify: ({ queryRunner }) => (queryRunner?.isTransactionActive ? 'joins' : 'begins'),
  ambient(manager) {
    const database = manager.dataSource ?? manager.connection;
    if (!Object.hasOwn(database, TRANSACTIONAL)) return undefined;
    return { database, isActive: () => database.manager.queryRunner !== undefined };
  },
};

/**
 * typeorm-transactional needs no `DataSource` among the providers. This loads nothing new: an app
 * that has loaded that package has loaded TypeORM too.
 */
function loadedRunners(): EntityManager[] {
  return Object.keys(Module.createRequire(process.execPath).cache)
    .filter((file) => TRANSACTIONAL_ENTRY.test(file))
    .flatMap((file) => {
      // A unit test may have mocked TypeORM, and left the class out.
      const loaded = Module.createRequire(file)('typeorm') as {
        EntityManager?: { prototype: EntityManager };
      };
      return loaded.EntityManager?.prototype ?? [];
    });
}
