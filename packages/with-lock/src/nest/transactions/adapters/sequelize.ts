import { hasMethods, type Adapter } from '../adapter.js';

interface Sequelize {
  /** `_cls` is the namespace that `Sequelize.useCLS` was given. */
  readonly constructor: { readonly _cls?: { get(name: 'transaction'): unknown } };
}

export const sequelize: Adapter<Sequelize, Sequelize> = {
  library: 'Sequelize',
  isClient: (value) => hasMethods(value, 'getQueryInterface', 'authenticate', 'define'),
  runnerOf: (client) => client,
  method: 'transaction',
  classify: (_client, [options]) =>
    (options as { transaction?: unknown } | undefined)?.transaction ? 'joins' : 'begins',
  ambient: ({ constructor: { _cls: namespace } }) =>
    namespace && { database: namespace, isActive: () => Boolean(namespace.get('transaction')) },
};
