import type { Weakness } from '../../lock/store.js';
import type { Confirmed, Server, ServerListener } from './server.js';

/** Which server has which keys. */
export interface Topology {
  /** How many slots there are. */
  readonly slots: number;
  /** How long a replaced primary may go on granting leases that count. */
  readonly overlap: number;
  /** Says how the slots are divided. It changes when one moves, but not at a failover. */
  readonly shape: string;
  /** The primaries, as far as they are known. */
  servers(): Server[];
  serverFor(slot: number): Server | undefined;
  /** The server that a Cluster node named in a redirection. */
  serverAt(address: string): Server | undefined;
  /** Its first slot and its last, or none once it has been replaced. */
  slotsOf(server: Server): number[];
  /** Two of the server's slots, on which all apps agree, and which resharding seldom changes. */
  ownSlotsOf(server: Server): number[];
  /** Tells whether the server was still the primary when it gave the answer that has just come. */
  provePrimary(server: Server, confirmed: Confirmed): void;
  weaknesses(): Weakness[];
  /** Why the slot can't be reached, or nothing if it can. */
  outage(slot: number): Error | undefined;
  /** A reply has shown that this picture is out of date. */
  refresh(): void;
  /** While the app is idle, nobody is asked who the primaries are. */
  setIdle(isIdle: boolean): void;
  close(): void;
}

export interface Takeover {
  readonly former: Server;
  /** The former server has no slot left, as after a failover. */
  readonly isReplaced: boolean;
  /** If the server had no slot before, the last time that this was seen. */
  readonly slotlessAt: number | undefined;
}

export interface TopologyListener extends ServerListener {
  /** A slot may have another server. */
  changed(): void;
  /** A server has slots that another had. */
  tookOver(server: Server, takeover: Takeover): void;
  /** The search for servers has failed. */
  unreachable(cause: Error): void;
}
