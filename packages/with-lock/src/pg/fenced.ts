import { describeValue } from '../common/text.js';
import { fencedDrivers } from '../lock/fencing/drivers.js';
import { readTable, type FenceOptions } from './database/options.js';
import { fencedClientClass } from './driver/client.js';
import { fencedPoolClass } from './driver/pool.js';
import type { ClientClass, Pg } from './wire/pg-shapes.js';

/** What `import pg from 'pg'` gives. */
export interface PgModule {
  readonly Client: abstract new (...args: never[]) => object;
  readonly Pool: abstract new (...args: never[]) => object;
}

/** Where a fenced module keeps the plain one, so that it is not fenced twice. */
const PLAIN = Symbol.for('nestjs-with-lock:plain-pg');

/**
 * Gives a module to use in place of `pg`. Through it, PostgreSQL commits no write that is made
 * beneath a lock once a later holder of the key has made a statement. The module that is passed stays as it is.
 *
 * @example
 * ```ts
 * TypeOrmModule.forRoot({ type: 'postgres', driver: fenced(pg) });
 * ```
 */
export function fenced<Module extends PgModule>(pg: Module, options: FenceOptions = {}): Module {
  const plain = readModule(pg);
  const table = readTable(options);
  const Client = fencedClientClass(plain.Client, table);
  const Pool = fencedPoolClass(plain.Pool, (Given: ClientClass) =>
    Given === plain.Client ? Client : fencedClientClass(Given, table),
  );
  fencedDrivers.isInUse = true;
  // Some ORMs switch to `native` where pg-native is installed, which would leave the fence out.
  const module = { ...plain, Client, Pool, native: null };
  Object.defineProperties(module, { default: { value: module }, [PLAIN]: { value: plain } });
  return module as unknown as Module;
}

function readModule(given: unknown): Pg {
  const pg = ((given as { [PLAIN]?: Pg } | undefined)?.[PLAIN] ?? given) as Partial<Pg> | undefined;
  if ([pg?.Client, pg?.Pool, pg?.Query].some((part) => typeof part !== 'function')) {
    throw new TypeError(
      `fenced() takes the pg module itself, as from "import pg from 'pg'", but got ${describeValue(given)}.`,
    );
  }
  if (!pg?.Query?.prototype.requiresPreparation)
    throw new TypeError("fenced() needs pg's JavaScript client, and got its native one.");
  return pg as Pg;
}
