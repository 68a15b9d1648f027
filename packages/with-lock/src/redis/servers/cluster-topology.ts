import type { Cluster } from 'ioredis';
import { ignore } from '../../common/ignore.js';
import { mapAddress } from '../client/client-options.js';
import { BriefDisconnect } from '../client/connection.js';
import type { Login } from '../client/login.js';
import { SlotReader } from '../client/slot-reader.js';
import { SLOTS } from '../format/slots.js';
import { ClusterVoters } from './cluster-voters.js';
import type { Limitation } from './limitation.js';
import { OVERLAP, PrimaryProof } from './primary-proof.js';
import { Server, type Confirmed } from './server.js';
import { primaryOf, SlotMap } from './slot-map.js';
import type { Topology, TopologyListener } from './topology.js';

const SHORTEST_REFRESH_GAP = 200;
const LONGEST_REFRESH_GAP = 10_000;
/** While refreshes bring no change, every sixth goes through the `SlotReader`. */
const ASK_ALL_EVERY = 6;

/** Steps of this size visit each slot once, and jump between the servers' ranges. */
const STRIDE = 10_125;

type Refresh =
  | { readonly is: 'due'; readonly timer: NodeJS.Timeout; readonly soon: boolean }
  | { readonly is: 'running'; again: boolean }
  | { readonly is: 'closed' };

/**
 * The primaries of a Cluster, each on a connection of our own. ioredis's routing is not used,
 * because it resends commands and hides which server answered.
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
  /** All nodes, replicas too. While this is empty, the user's startup nodes are asked. */
  private knownNodes: string[] = [];
  private readonly reader: SlotReader;
  private mapError = new Error('The Cluster has not answered yet');
  private refreshing: Refresh;
  private refreshedAt = -Infinity;
  /** When our map was last known to be right, and a primary that has shown a different one since. */
  private age: { rightAt: number; changedOn?: Server } = { rightAt: -Infinity };
  private map = new SlotMap([]);
  /** How many calls of `refresh` in a row have found the map unchanged. */
  private unchangedReads = 0;
  private isIdle = false;

  constructor(
    private readonly cluster: Cluster,
    login: Login | undefined,
    private readonly redisTimeout: number,
    private readonly listener: TopologyListener,
  ) {
    this.reader = new SlotReader(cluster, login);
    this.voters = new ClusterVoters(this.reach, (voter, askedAt, hasChanged) =>
      this.voted(voter, askedAt, hasChanged),
    );
    this.proof = new PrimaryProof(this.voters, redisTimeout / 2);
    this.refreshing = this.startRefresh();
  }

  servers(): Server[] {
    return this.primaries;
  }

  serverFor(slot: number): Server | undefined {
    return this.bySlot[slot];
  }

  serverAt(address: string): Server {
    return this.connect(this.reach(address));
  }

  listSlotsOf(server: Server): number[] {
    const slots = [];
    for (let step = 1; step <= SLOTS && slots.length < 2; step++) {
      const slot = (step * STRIDE) % SLOTS;
      if (this.bySlot[slot] === server) slots.push(slot);
    }
    return slots;
  }

  provePrimary(server: Server, confirmed: Confirmed): void {
    this.proof.require(server, (failure) => {
      if (failure) this.refresh();
      confirmed(failure);
    });
  }

  limitations(): Limitation[] {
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
    this.reader.close();
    this.voters.close();
    this.refreshing = { is: 'closed' };
    for (const server of this.byAddress.values()) server.connection.close();
  }

  private readonly reach = (address: string): string =>
    mapAddress(address, this.cluster.options.natMap);

  private voted(voter: Server, askedAt: number, hasChanged: boolean): void {
    if (hasChanged) {
      this.age.changedOn = voter;
      this.refresh();
    }
    if (!this.age.changedOn) this.age.rightAt = Math.max(this.age.rightAt, askedAt);
    this.proof.review();
  }

  private scheduleRefresh(soon: boolean): void {
    const gap = soon ? SHORTEST_REFRESH_GAP : LONGEST_REFRESH_GAP;
    const delay = Math.max(this.refreshedAt + gap - performance.now(), 0);
    const timer = setTimeout(() => {
      this.unchangedReads = soon ? this.unchangedReads + 1 : 0;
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
      this.scheduleRefresh(refresh.again || !this.map.hasEverySlot);
      this.listener.changed();
    };
    this.readMap().then(
      (map) => finish(() => this.adopt(map, askedAt)),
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

  /**
   * Asks one primary, over the connection that we have. The `SlotReader` costs far more, but it
   * also asks replicas and startup nodes. So it is used if no primary answers, and now and then in
   * case the primaries that we know are out of date.
   */
  private async readMap(): Promise<SlotMap> {
    const up = this.primaries.filter(({ outage }) => !outage);
    const asksAll = this.unchangedReads % ASK_ALL_EVERY === ASK_ALL_EVERY - 1;
    const best = up.find((server) => server === this.age.changedOn);
    const asked = asksAll ? undefined : (best ?? up[Math.floor(Math.random() * up.length)]);
    const reply = await asked?.connection.callAsync('cluster', 'slots').catch(ignore);
    if (reply) return SlotMap.fromReply(reply, this.reach);
    return SlotMap.fromSlots(await this.reader.readSlots(this.knownNodes));
  }

  private adopt(map: SlotMap, askedAt: number): void {
    const hasChanged = map.text !== this.map.text;
    this.map = map;
    this.knownNodes = [...new Set(map.ranges.flatMap(({ nodes }) => nodes))];
    this.mapError = new Error('No Cluster node serves the slot of this key');
    if (hasChanged) this.assignSlots();
    this.age = { rightAt: askedAt };
    for (const [address, server] of this.byAddress) {
      if (this.primaries.includes(server)) continue;
      this.byAddress.delete(address);
      server.connection.close();
    }
    this.voters.adopt(new Map([...this.byAddress].map(([address, server]) => [server, address])));
  }

  private assignSlots(): void {
    const [before, primariesBefore] = [this.bySlot, this.primaries];
    this.unchangedReads = 0;
    this.shape = this.map.shape;
    this.primaries = this.map.primaries.map((address) => this.connect(address));
    this.bySlot = Array.from<Server | undefined>({ length: SLOTS });
    for (const range of this.map.ranges) {
      const server = this.connect(primaryOf(range));
      const slotlessAt = primariesBefore.includes(server) ? undefined : this.age.rightAt;
      this.bySlot.fill(server, range.first, range.last + 1);
      for (const former of new Set(before.slice(range.first, range.last + 1))) {
        if (!former || former === server) continue;
        const isReplaced = !this.primaries.includes(former);
        server.history.tookOver({ former, isReplaced, slotlessAt });
      }
    }
  }

  private connect(address: string): Server {
    let server = this.byAddress.get(address);
    if (server) return server;
    server = new Server(this.reader.optionsFor(address), this.redisTimeout, {
      ...this.listener,
      down: (server, cause) => {
        if (!(this.isIdle && cause instanceof BriefDisconnect)) this.refresh();
        this.listener.down(server, cause);
      },
    });
    this.byAddress.set(address, server);
    return server;
  }
}
