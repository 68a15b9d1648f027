import { createHash } from 'node:crypto';
import type { Cluster } from 'ioredis';
import type { Weakness } from '../../lock/store.js';
import { mapAddress } from '../client/client-options.js';
import { ClusterScout } from '../client/cluster-scout.js';
import { Hiccup } from '../client/connection.js';
import type { Login } from '../client/login.js';
import { SLOTS } from '../format/slots.js';
import { ClusterVoters } from './cluster-voters.js';
import { OVERLAP, PrimaryProof } from './primary-proof.js';
import type { Confirmed, ServerSettings } from './server.js';
import { Server } from './server.js';
import type { Topology, TopologyListener } from './topology.js';

const SHORTEST_REFRESH_GAP = 200;
const LONGEST_REFRESH_GAP = 10_000;

/** Steps of this length visit every slot, in an order that has nothing to do with their ranges. */
const STRIDE = 10_125;

type Refresh =
  | { readonly is: 'due'; readonly timer: NodeJS.Timeout; readonly soon: boolean }
  | { readonly is: 'running'; again: boolean }
  | { readonly is: 'closed' };

/**
 * The primaries of a Cluster, each on a connection of our own: ioredis's routing resends commands,
 * and hides which server answered.
 */
export class ClusterTopology implements Topology {
  readonly slots = SLOTS;
  readonly overlap = OVERLAP;
  shape = '';
  private readonly voters: ClusterVoters;
  private readonly proof: PrimaryProof;
  private readonly byAddress = new Map<string, Server>();
  private bySlot: (Server | undefined)[] = [];
  private primaries: Server[] = [];
  /** Replicas too. While this is empty, the user's startup nodes are asked. */
  private knownNodes: string[] = [];
  private readonly scout: ClusterScout;
  private mapError = new Error('The Cluster has not answered yet');
  private refreshing: Refresh;
  private refreshedAt = -Infinity;
  /** The last time at which the map is known to have been right, and whether it has changed since. */
  private map = { rightAt: -Infinity, isStale: false };
  private isIdle = false;

  constructor(
    private readonly cluster: Cluster,
    login: Login | undefined,
    private readonly settings: ServerSettings,
    private readonly listener: TopologyListener,
  ) {
    this.scout = new ClusterScout(cluster, login);
    this.voters = new ClusterVoters(
      (address) => mapAddress(address, cluster.options.natMap),
      (askedAt, hasChanged) => this.voted(askedAt, hasChanged),
    );
    this.proof = new PrimaryProof(this.voters, settings.redisTimeout / 2);
    this.refreshing = this.startRefresh();
  }

  servers(): Server[] {
    return this.primaries;
  }

  serverFor(slot: number): Server | undefined {
    return this.bySlot[slot];
  }

  serverAt(address: string): Server {
    return this.connect(mapAddress(address, this.cluster.options.natMap));
  }

  slotsOf(server: Server): readonly [first: number, last: number] {
    return [this.bySlot.indexOf(server), this.bySlot.lastIndexOf(server)];
  }

  ownSlotsOf(server: Server): number[] {
    const slots = [];
    for (let step = 1; step <= SLOTS && slots.length < 2; step++) {
      const slot = (step * STRIDE) % SLOTS;
      if (this.bySlot[slot] === server) slots.push(slot);
    }
    return slots;
  }

  provePrimary(server: Server, confirmed: Confirmed): void {
    this.proof.require(server, (doubt) => {
      if (doubt) this.refresh();
      confirmed(doubt);
    });
  }

  weaknesses(): Weakness[] {
    return [];
  }

  outage(slot: number): Error | undefined {
    const server = this.bySlot[slot];
    return server ? server.outage : this.mapError;
  }

  refresh(): void {
    const { refreshing } = this;
    if (refreshing.is === 'running') refreshing.again = true;
    if (refreshing.is !== 'due' || refreshing.soon) return;
    clearTimeout(refreshing.timer);
    this.scheduleRefresh(true);
  }

  setIdle(isIdle: boolean): void {
    this.isIdle = isIdle;
    if (isIdle) this.voters.close();
    else this.refresh();
  }

  close(): void {
    if (this.refreshing.is === 'due') clearTimeout(this.refreshing.timer);
    this.scout.close();
    this.voters.close();
    this.refreshing = { is: 'closed' };
    for (const server of this.byAddress.values()) server.connection.close();
  }

  private voted(askedAt: number, hasChanged: boolean): void {
    this.map.isStale ||= hasChanged;
    if (hasChanged) this.refresh();
    if (!this.map.isStale) this.map.rightAt = Math.max(this.map.rightAt, askedAt);
    this.proof.review();
  }

  private scheduleRefresh(soon: boolean): void {
    const gap = soon ? SHORTEST_REFRESH_GAP : LONGEST_REFRESH_GAP;
    const delay = Math.max(this.refreshedAt + gap - performance.now(), 0);
    const timer = setTimeout(() => {
      if (soon || !this.isIdle) this.refreshing = this.startRefresh();
      else timer.refresh();
    }, delay);
    this.refreshing = { is: 'due', timer, soon };
  }

  private startRefresh(): Refresh {
    const refresh: Refresh = { is: 'running', again: false };
    const askedAt = performance.now();
    const finish = (update: () => void): void => {
      if (this.refreshing !== refresh) return;
      update();
      this.refreshedAt = performance.now();
      this.scheduleRefresh(refresh.again || !this.hasEverySlot());
      this.listener.changed();
    };
    this.scout.readSlots(this.knownNodes).then(
      (slots) => finish(() => this.adopt(slots, askedAt)),
      (error: Error) =>
        finish(() => {
          this.mapError = error;
          this.knownNodes = [];
          refresh.again = true;
          this.listener.unreachable(this.mapError);
        }),
    );
    return refresh;
  }

  /** @param slots For each slot, the addresses of its primary and then of its replicas. */
  private adopt(slots: string[][], askedAt: number): void {
    const [before, primariesBefore] = [this.bySlot, this.primaries];
    this.knownNodes = [...new Set([...new Set(slots)].flatMap((nodes) => nodes ?? []))];
    this.mapError = new Error('No Cluster node serves the slot of this key');
    this.bySlot = Array.from({ length: SLOTS }, (_, slot) => {
      const primary = slots[slot]?.[0];
      return primary === undefined ? undefined : this.connect(primary);
    });
    this.primaries = [...new Set(this.bySlot)].filter((server) => server !== undefined);
    for (const [slot, server] of this.bySlot.entries()) {
      const former = before[slot];
      const isNewPair = former !== before[slot - 1] || server !== this.bySlot[slot - 1];
      if (!server || !former || server === former || !isNewPair) continue;
      const slotlessAt = primariesBefore.includes(server) ? undefined : this.map.rightAt;

      this.listener.tookOver(server, {
        former,
        isReplaced: !this.primaries.includes(former),
        slotlessAt,
      });
    }
    this.map = { rightAt: askedAt, isStale: false };
    this.shape = this.shapeOfMap();
    for (const [address, server] of this.byAddress) {
      if (this.primaries.includes(server)) continue;
      this.byAddress.delete(address);
      server.connection.close();
    }
    this.voters.adopt(new Map([...this.byAddress].map(([address, server]) => [server, address])));
  }

  /** The primaries are listed by their first slots, so a number names the same shard after a failover. */
  private shapeOfMap(): string {
    const hash = createHash('sha1');
    for (const [slot, server] of this.bySlot.entries()) {
      if (server !== this.bySlot[slot - 1])
        hash.update(`${slot}:${server && this.primaries.indexOf(server)} `);
    }
    return hash.digest('base64url').slice(0, 12);
  }

  private hasEverySlot(): boolean {
    return this.bySlot.length > 0 && !this.bySlot.includes(undefined);
  }

  private connect(address: string): Server {
    let server = this.byAddress.get(address);
    if (server) return server;
    server = new Server(this.scout.optionsFor(address), this.settings, {
      described: (server, socket) => this.listener.described(server, socket),
      up: (server) => this.listener.up(server),
      down: (server, cause) => {
        if (!(this.isIdle && cause instanceof Hiccup)) this.refresh();
        this.listener.down(server, cause);
      },
      staleLogin: (cause) => this.listener.staleLogin(cause),
      weakened: () => this.listener.weakened(),
    });
    this.byAddress.set(address, server);
    return server;
  }
}
