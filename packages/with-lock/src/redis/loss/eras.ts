import type { Server } from '../servers/server.js';
import { Era } from './era.js';
import { Eviction } from './eviction.js';

/** What this process knows of each server's data: its era, and what it may evict. */
export class Eras {
  private readonly byServer = new WeakMap<Server, { era: Era; readonly eviction: Eviction }>();

  constructor(private readonly restartGrace: number) {}

  /** Replies come in order, so while one is handled, this is the era that gave it or an earlier one. */
  of(server: Server): Era {
    return this.entryOf(server).era;
  }

  evictionOf(server: Server): Eviction {
    return this.entryOf(server).eviction;
  }

  needsLedger(server: Server): boolean {
    return this.entryOf(server).eviction.needsLedger;
  }

  /** Without an identity, any new socket may lead to another server. */
  described(server: Server, socket: 'new' | 'same'): void {
    const { identity } = server.info;
    this.evictionOf(server).update(server.info, this.restartGrace);
    if (identity !== this.of(server).identity || (socket === 'new' && identity === undefined))
      this.begin(server);
  }

  begin(server: Server): void {
    const entry = this.entryOf(server);
    entry.era = new Era(server.info, server.address, entry.era);
  }

  /** The keys of the slots have come along only if the former server is well. */
  tookOver(server: Server, former: Server): void {
    this.of(server).follow(this.of(former), former.outage !== undefined);
  }

  private entryOf(server: Server): { era: Era; readonly eviction: Eviction } {
    let entry = this.byServer.get(server);
    if (entry) return entry;
    entry = {
      era: new Era({ promoted: false, uptime: 0 }, '', undefined),
      eviction: new Eviction(),
    };
    this.byServer.set(server, entry);
    return entry;
  }
}
