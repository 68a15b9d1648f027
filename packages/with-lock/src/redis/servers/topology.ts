import type { Confirmed, Server, ServerListener } from './server.js';

/** Which server has which keys. */
export interface Topology {
  /** How many slots there are. */
  readonly slots: number;
  /** How long a replaced primary may go on granting leases that count. */
  readonly overlap: number;
  /** The primaries, as far as they are known. */
  servers(): Server[];
  serverFor(slot: number): Server | undefined;
  /** The server that a Cluster node named in a redirection. */
  serverAt(address: string): Server | undefined;
  slotsOf(server: Server): readonly [first: number, last: number];
  /** Tells whether the server was still the primary when it gave the answer that has just come. */
  provePrimary(server: Server, confirmed: Confirmed): void;
  weaknesses(): string[];
  /** Why the slot can't be reached, or nothing if it can. */
  outage(slot: number): Error | undefined;
  /** A reply has shown that this picture is out of date. */
  refresh(): void;
  close(): void;
}

export interface TopologyListener extends ServerListener {
  /** A slot may have another server. */
  changed(): void;
  /** A server has slots that another had. */
  tookOver(server: Server, former: Server): void;
  /** The search for servers has failed. */
  unreachable(cause: Error): void;
}
