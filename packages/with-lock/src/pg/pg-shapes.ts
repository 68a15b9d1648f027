import type { EventEmitter } from 'node:events';

// The parts of `pg` that the fence uses. It is no dependency, so its own types can't be imported.

export interface PgError extends Error {
  code?: string;
  routine?: string;
  position?: string;
}

/** `I` outside a transaction, `T` in one, and `E` in one that has failed. */
export type TransactionStatus = 'I' | 'T' | 'E';

/** It emits each message of the server as an event. */
export interface PgConnection extends EventEmitter {
  readonly stream: { cork?(): void; uncork?(): void; unref?(): void; destroy(): void };
  readonly parsedStatements: Record<string, string | undefined>;
  query(text: string): void;
  close(message: object): void;
  parse(message: { text: string; name?: string | undefined }): void;
  bind(message: object): void;
  execute(message: object): void;
  sync(): void;
}

/** A query, a cursor or a `COPY` stream. The client calls `submit` when it is next. */
export interface Submittable {
  text?: unknown;
  readonly values?: unknown;
  readonly name?: string;
  /** Where pg-query-stream has its text. */
  readonly cursor?: { readonly text?: unknown };
  callback?: unknown;
  query_timeout?: unknown;
  submit: (connection: PgConnection) => Error | null | undefined;
  handleError: (error: Error, connection: PgConnection) => void;
}

export interface PgQuery extends Submittable {
  /** Whether it uses the extended protocol, which takes one statement, and values. */
  requiresPreparation(): boolean;
}

export interface PgClient extends EventEmitter {
  readonly connection: PgConnection;
  readonly connectionParameters: Readonly<Record<string, unknown>>;
  readonly processID: number | null;
  pipeline?: boolean;
  /** False once its connection has failed. */
  readonly _queryable?: boolean;
  connect(...args: unknown[]): unknown;
  query(config: unknown, values?: unknown, callback?: unknown): unknown;
  end(callback?: () => void): unknown;
}

export interface PgPool extends EventEmitter {
  Client: ClientClass;
  readonly options: object;
  readonly ending: boolean;
  connect(callback?: (...results: unknown[]) => void): unknown;
  newClient(...args: unknown[]): unknown;
  query(...args: unknown[]): unknown;
  end(callback?: (error?: Error) => void): unknown;
}

export type ClientClass = new (config?: unknown) => PgClient;
export type PoolClass = new (options?: unknown) => PgPool;

export interface Pg {
  readonly Client: ClientClass;
  readonly Pool: PoolClass;
  readonly Query: new (config: unknown, values: unknown, callback: unknown) => PgQuery;
}
