import type { Ambient } from '../../lock/call/transaction.js';

/**
 * How one library runs a transaction. The library is never imported: its objects are known by their
 * shape, and the method is wrapped on the prototype that declares it.
 */
export interface Adapter<Client = object, Runner = object> {
  /** Its name in the log. */
  readonly library: string;
  /** Goes by public names alone, so that it still says yes when the library's insides have changed. */
  isClient(value: Readonly<Record<PropertyKey, unknown>>): boolean;
  /** Whatever else a client needs. It is called each time that the client is found. */
  prepare?(client: Client): void;
  /** An object that has the method, or inherits it. */
  runnerOf(client: Client): Runner;
  /** Runners that can be found with no client. */
  loadedRunners?(): Runner[];
  /** It takes the body as an argument, and ends after the commit or the rollback. */
  readonly method: string;
  /**
   * - `begins`: the call begins a transaction of its own.
   * - `joins`: it makes a savepoint, joins a transaction, or has none.
   * - `is not awaited`: it starts code that outlives it, and that is handed no transaction.
   */
  classify(runner: Runner, args: readonly unknown[]): 'begins' | 'joins' | 'is not awaited';
  /** @param client The one whose runner this is, if it was found. */
  ambient?(runner: Runner, client: Client | undefined): Ambient | undefined;
}

export function hasMethods(value: Readonly<Record<string, unknown>>, ...names: string[]): boolean {
  return names.every((name) => name in value && typeof value[name] === 'function');
}
