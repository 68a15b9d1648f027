import { describeValue, quote } from '../../common/text.js';

export interface FenceOptions {
  /**
   * The fence's own table, as `name` or `schema.name`. Default `'with_lock_fences'`. With no schema it
   * is in `with_lock`, unless the search path has a table of that name.
   */
  table?: string;
}

export interface TableName {
  readonly schema: string | undefined;
  readonly name: string;
}

const DEFAULT_TABLE = 'with_lock_fences';
const TABLE = /^(?:([^".\0]+)\.)?([^".\0]+)$/;
/** PostgreSQL would cut a longer name short. */
const LONGEST_NAME = 63;

/** Throws a `TypeError` that says what is wrong with the options. */
export function readTable(options: FenceOptions): TableName {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(
      `The fence's options must be an object, but are ${describeValue(options)}.`,
    );
  }
  const { table = DEFAULT_TABLE, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined)
    throw new TypeError(`The fence has no option ${quote(unknown)}. There is: table.`);
  const [, schema, name] = (typeof table === 'string' && TABLE.exec(table)) || [];
  if (!name || [name, schema ?? ''].some((part) => Buffer.byteLength(part) > LONGEST_NAME)) {
    const given = typeof table === 'string' ? quote(table) : describeValue(table);
    throw new TypeError(
      `The fence's option table must be "name" or "schema.name", with no quotes and at most ${LONGEST_NAME} bytes in each part, but is ${given}.`,
    );
  }
  return { schema, name };
}
