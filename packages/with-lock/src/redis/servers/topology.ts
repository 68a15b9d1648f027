import type { Limitation } from './limitation.js';
import type { Confirmed, Server, ServerListener } from './server.js';

/** Which server has which keys. */
export interface Topology {
  /** How many slots there are: 1, except on Cluster. */
  readonly slots: number;
  /** How long a replaced primary may go on granting leases that count. */
  readonly overlap: number;
  /** A hash of how the slots are divided. It changes when a slot moves, but not at a failover. */
  readonly shape: string;
  /** The primaries, as far as they are known. */
  servers(): Server[];
  serverFor(slot: number): Server | undefined;
  /** The server that a Cluster node named in a redirection. */
  serverAt(address: string): Server | undefined;
  /**
   * Two slots for the server's member list. All apps pick the same, and resharding seldom moves
   * them. A replaced server has none.
   */
  listSlotsOf(server: Server): number[];
  /** Tells whether the server was still the primary when it gave the answer that has just come. */
  provePrimary(server: Server, confirmed: Confirmed): void;
  limitations(): Limitation[];
  /** Why the slot can't be reached, or nothing if it can. */
  outage(slot: number): Error | undefined;
  /** Reads the slot map again, because a reply has shown that it is out of date. */
  refresh(): void;
  /** While the app is idle, nobody is asked who the primaries are. */
  setIdle(isIdle: boolean): void;
  close(): void;
}

export interface TopologyListener extends ServerListener {
  /** A slot may have another server. */
  readonly changed: () => void;
  /** The search for servers has failed. */
  readonly unreachable: (cause: Error) => void;
  /** There may be a new `Limitation` to report. */
  readonly limitationFound: () => void;
}
