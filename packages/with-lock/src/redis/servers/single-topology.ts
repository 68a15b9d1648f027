import type { ConnectionOptions } from '../client/client-options.js';
import type { Limitation } from './limitation.js';
import { Server, type Confirmed, type ServerListener } from './server.js';
import type { Topology } from './topology.js';

/** A Redis at one address. Whatever answers there counts as the primary: nobody can be asked. */
export class SingleTopology implements Topology {
  readonly slots = 1;
  readonly overlap: number = 0;
  readonly shape = '';
  protected readonly server: Server;

  constructor(options: ConnectionOptions, redisTimeout: number, listener: ServerListener) {
    this.server = new Server(options, redisTimeout, listener);
  }

  servers(): Server[] {
    return [this.server];
  }

  serverFor(): Server {
    return this.server;
  }

  serverAt(): undefined {
    return undefined;
  }

  listSlotsOf(): number[] {
    return [0];
  }

  outage(): Error | undefined {
    return this.server.outage;
  }

  provePrimary(_server: Server, confirmed: Confirmed): void {
    confirmed(undefined);
  }

  limitations(): Limitation[] {
    return [];
  }

  refresh(): void {}

  setIdle(_isIdle: boolean): void {}

  close(): void {
    this.server.connection.close();
  }
}
