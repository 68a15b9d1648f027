import { ignore } from '../../common/ignore.js';
import { enoughOf, reachedBy, type Voters } from './primary-proof.js';
import type { Server } from './server.js';
import { SlotMap } from './slot-map.js';

const POLL_INTERVAL = 200;
/** Polling stops this long after a proof was last needed. The next grant then polls first. */
const POLL_FOR = 10_000;

/** Asks each of a Cluster's primaries which nodes it thinks are primaries. */
export class ClusterVoters implements Voters {
  /** The latest slot map of each primary, and when we asked for it. */
  private views = new Map<Server, { askedAt: number; map: SlotMap }>();
  private addresses = new Map<Server, string>();
  private readonly named = new Map<Server, number>();
  private timer: NodeJS.Timeout | undefined;
  private neededUntil = 0;

  constructor(
    private readonly mapAddress: (address: string) => string,
    private readonly onAnswer: (voter: Server, askedAt: number, hasChanged: boolean) => void,
  ) {}

  /** @param addresses The primaries of the latest slot map. */
  adopt(addresses: Map<Server, string>): void {
    this.addresses = addresses;
    this.views = new Map([...this.views].filter(([server]) => addresses.has(server)));
    this.count();
  }

  namedAt(server: Server): number {
    this.neededUntil = performance.now() + POLL_FOR;
    // A node that is getting its first slot is in no map yet. It counts as proven, since we can
    // only have come to it by a primary's redirection.
    return this.named.get(server) ?? (server.outage ? -Infinity : Infinity);
  }

  poll(): void {
    const askedAt = performance.now();
    this.close();
    if (askedAt > this.neededUntil) return;
    this.timer = setTimeout(() => this.poll(), POLL_INTERVAL).unref();
    for (const server of this.addresses.keys()) {
      if (server.outage) continue;
      const answered = (reply: unknown): void =>
        this.answered(server, askedAt, SlotMap.fromReply(reply, this.mapAddress));
      server.connection.call('cluster', ['slots'], { replied: answered, failed: ignore });
    }
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private answered(server: Server, askedAt: number, map: SlotMap): void {
    const hasChanged = map.text !== (this.views.get(server)?.map ?? map).text;
    if (this.addresses.has(server)) this.views.set(server, { askedAt, map });
    this.count();
    this.onAnswer(server, askedAt, hasChanged);
  }

  /** Works out `namedAt` for each server. Its own vote is taken as given, since it has just answered. */
  private count(): void {
    const othersNeeded = enoughOf(this.addresses.size) - 1;
    this.named.clear();
    for (const [server, address] of this.addresses) {
      const times = [...this.views]
        .filter(([voter, { map }]) => voter !== server && map.primaries.includes(address))
        .map(([, { askedAt }]) => askedAt);
      this.named.set(server, reachedBy(othersNeeded, times));
    }
  }
}
