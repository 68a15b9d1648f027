import type { ClientClass, PgClient } from '../pg-shapes.js';

/** A pool or a connected client of the app. The fence's own connections borrow its settings. */
export class User {
  constructor(
    readonly kind: 'pool' | 'client',
    private readonly Plain: ClientClass,
    private readonly config: unknown,
  ) {}

  /** What makes its sockets, as for a cloud's connector. Its host then says nothing of where it leads. */
  get stream(): unknown {
    return (this.config as { stream?: unknown } | undefined)?.stream;
  }

  newClient(): PgClient {
    if (this.stream && typeof this.stream !== 'function') {
      throw new TypeError(
        "The fence needs a connection of its own, so pg's option stream must be a function that makes a socket.",
      );
    }
    return new this.Plain(this.config);
  }
}
