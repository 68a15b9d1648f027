import type { ImplicitTransactions } from '../../../lock/scope/body.js';

/**
 * How to cover one library. To cover a client is to wrap its methods, so that its transactions keep
 * their locks and its reads beneath a lock are fresh.
 *
 * The library is never imported: its objects are known by their shape, and its methods are wrapped
 * on the prototypes that declare them. A member throws if it finds the library's internals changed,
 * and the log then says what is not covered.
 */
export interface Adapter<Client = object, Runner = object> {
  /** Its name in the log. */
  readonly library: string;
  /** It must use public names alone, so that it still says yes when the library's internals have changed. */
  isClient(value: Readonly<Record<PropertyKey, unknown>>): boolean;
  /** The object to use as the client, if that is not the value that was found. */
  clientBehind?(found: never): Client;
  /** How to cover the clients that are no providers. */
  readonly firstUse?: FirstUse<Client>;
  /** Any set-up that the other members need. It is called each time that the client is found. */
  prepare?(client: Client): void;

  /** The runner is the object on which `method` is called. It may inherit that. */
  runnerOf(client: Client): Runner;
  /** The method that runs a transaction. It takes the body, and ends after the commit or the rollback. */
  readonly method: string;
  /**
   * - `begins`: the call begins a transaction of its own.
   * - `joins`: it makes a savepoint, joins a transaction, or has none.
   * - `is not awaited`: it starts code that outlives it, and that is handed no transaction.
   */
  classify(runner: Runner, args: readonly unknown[]): 'begins' | 'joins' | 'is not awaited';
  /** Given if the library keeps its current transaction in the async context. */
  implicitTransactions?(runner: Runner): ImplicitTransactions | undefined;
  /** Called as a transaction begins. It gives the arguments that the method gets. */
  begin?(runner: Runner, args: unknown[]): unknown[];

  /** Has the reads beneath a lock go to the primary, where the library would pick a replica. */
  readFromPrimary?(client: Client): void;
  /** If the client is one of MySQL or MariaDB, has its statements tracked, to find its snapshots. */
  watchMysql?(client: Client): void;

  /** Has each statement sent in the async context that made it, which a fence relies on. */
  keepContexts?(client: Client): void;
  /** What to do if its statements arrive without that context even so. */
  readonly contextAdvice?: string;

  /** For the probe at boot: runs a transaction as the app would. */
  runTransaction?(client: Client, body: () => Promise<void>): unknown;
  /** For the probe at boot: sends a statement as the app would. */
  query?(client: Client, sql: string): unknown;
}

/** A library's classes can be reached with no client, if it was loaded by `require` or is CommonJS. */
export interface FirstUse<Client> {
  /** Matches the path of a file of the library, written with `/`. */
  readonly file: RegExp;
  /** Methods that each client calls before it does anything that must be covered. That call covers it. */
  methods(
    exports: Readonly<Record<string, { readonly prototype?: object } | undefined>>,
  ): FirstUseMethod<Client>[];
}

export interface FirstUseMethod<Client> {
  /** A unit test may have mocked the library, and left the class out. */
  readonly prototype: object | undefined;
  readonly method: string;
  /** Finds the client from the method's `this`. By default they are the same. */
  clientOf?(self: never): Client | undefined;
}

export function hasMethods(value: Readonly<Record<string, unknown>>, ...names: string[]): boolean {
  return names.every((name) => name in value && typeof value[name] === 'function');
}
