import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';

// The parts of `pg` that the fence uses. It is no dependency, so its own types can't be imported.

export interface PgError extends Error {
  readonly code?: string;
  readonly detail?: string;
}

/** It emits each message of the server as an event. */
export interface PgConnection extends EventEmitter {
  readonly stream: Socket;
  readonly parsedStatements: Record<string, string | undefined>;
}

/** A query, a cursor or a `COPY` stream. The client calls `submit` when it is next. */
export interface Submittable {
  readonly text?: unknown;
  listenerCount?(event: string): number;
  submit: (connection: PgConnection) => Error | null | undefined;
  handleError: (error: Error, connection: PgConnection) => void;
}

/** A test double may have none of the fields. */
export interface PgClient {
  readonly connectionParameters?: object;
  readonly connection?: PgConnection;
  readonly pipeline?: boolean;
  readonly _queryQueue?: Submittable[];
  /** The queue's name in older versions. */
  readonly queryQueue?: Submittable[];
  connect(...args: unknown[]): unknown;
  query(...args: unknown[]): unknown;
}

export interface PgPool {
  Client: ClientClass;
  connect(callback?: (...results: unknown[]) => void): unknown;
  newClient(...args: unknown[]): unknown;
  query(...args: unknown[]): unknown;
}

export type ClientClass = new (...args: unknown[]) => PgClient;
export type PoolClass = new (...args: unknown[]) => PgPool;

export interface Pg {
  readonly Client: ClientClass;
  readonly Pool: PoolClass;
  readonly Query: { readonly prototype: { readonly requiresPreparation?: unknown } };
}
