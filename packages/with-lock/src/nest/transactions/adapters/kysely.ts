import { hasMethods, type Adapter } from '../adapter.js';

interface Kysely {
  /** It gives a builder, and touches no database. */
  transaction(): object;
}

export const kysely: Adapter<Kysely> = {
  library: 'kysely',
  isClient: (value) => hasMethods(value, 'selectFrom', 'insertInto', 'destroy'),
  runnerOf: (db) => db.transaction(),
  method: 'execute',
  classify: () => 'begins',
};
