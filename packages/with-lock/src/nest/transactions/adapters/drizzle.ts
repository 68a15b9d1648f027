import { hasMethods, type Adapter } from '../adapter.js';

interface Database {
  /** `withReplicas` gives a plain object, which passes transactions on to this one. */
  readonly $primary?: Database;
}

/** A transaction overrides the method with one for savepoints, so those never come here. */
export const drizzle: Adapter<Database> = {
  library: 'Drizzle',
  isClient: (value) => hasMethods(value, '$with', 'selectDistinct', 'insert'),
  runnerOf: (database) => database.$primary ?? database,
  method: 'transaction',
  classify: () => 'begins',
};
