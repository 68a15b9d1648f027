import type { ImplicitTransactions } from '../../../lock/scope/body.js';

/**
 * All that is known of one library. It is never imported: its objects are known by their shape, and
 * its methods are wrapped on the prototypes that declare them. A member throws if it finds the
 * library's insides changed, and the log then says what is not covered.
 */
export interface Adapter<Client = object, Runner = object> {
  /** Its name in the log. */
  readonly library: string;
  /** Goes by public names alone, so that it still says yes when the library's insides have changed. */
  isClient(value: Readonly<Record<PropertyKey, unknown>>): boolean;
  /** What the other members take as the client, if that is not the value that was found. */
  clientBehind?(found: never): Client;
  /** How to meet the clients that are no providers. */
  readonly loaded?: Loaded<Client>;
  /** Whatever else its transactions need. It is called each time that the client is found. */
  prepare?(client: Client): void;

  /** An object that has the method, or inherits it. */
  runnerOf(client: Client): Runner;
  /** It takes the body as an argument, and ends after the commit or the rollback. */
  readonly method: string;
  /**
   * - `begins`: the call begins a transaction of its own.
   * - `joins`: it makes a savepoint, joins a transaction, or has none.
   * - `is not awaited`: it starts code that outlives it, and that is handed no transaction.
   */
  classify(runner: Runner, args: readonly unknown[]): 'begins' | 'joins' | 'is not awaited';
  ambient?(runner: Runner): ImplicitTransactions | undefined;
  /** Called as a transaction begins. It gives the arguments that the method gets. */
  begin?(runner: Runner, args: unknown[]): unknown[];

  /** Has the reads beneath a lock go to the primary, where the library would pick a replica. */
  readFromPrimary?(client: Client): void;
  /** If the client is one of MySQL or MariaDB, has each of its statements noted. */
  watchMysql?(client: Client): void;

  /** Has each statement sent in the async context that made it, which a fence relies on. */
  keepContexts?(client: Client): void;
  /** What to do if its statements arrive without that context even so. */
  readonly contextCure?: string;

  /** Runs a transaction as the app would. */
  transact?(client: Client, body: () => Promise<void>): unknown;
  /** Sends a statement as the app would. */
  query?(client: Client, sql: string): unknown;
}

/** A library's classes can be reached with no client, if it was loaded by `require` or is CommonJS. */
export interface Loaded<Client> {
  /** Matches the path of a file of the library, written with `/`. */
  readonly file: RegExp;
  /** The methods by which a client gives itself away, before it does anything that must be covered. */
  uses(
    exports: Readonly<Record<string, { readonly prototype?: object } | undefined>>,
  ): Use<Client>[];
}

export interface Use<Client> {
  /** A unit test may have mocked the library, and left the class out. */
  readonly prototype: object | undefined;
  readonly method: string;
  /** By default the method is the client's own. */
  clientOf?(self: never): Client | undefined;
}

export function hasMethods(value: Readonly<Record<string, unknown>>, ...names: string[]): boolean {
  return names.every((name) => name in value && typeof value[name] === 'function');
}
