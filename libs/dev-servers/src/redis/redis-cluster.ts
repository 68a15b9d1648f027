import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import keySlot from 'cluster-key-slot';
import { type Address, addressOf, LOOPBACK } from '../loopback.js';
import { findOnPath } from '../process/programs.js';
import { waitFor } from '../wait-for.js';
import { BusGates } from './bus-gates.js';
import { type ClusterMember, fingerprint, ownerOf, viewOf } from './cluster-view.js';
import { formCluster, PRIMARY_COUNT } from './form-cluster.js';
import { type RedisServer, startRedis } from './redis-server.js';
import {
  type FailoverMode,
  isInSync,
  type Isolation,
  type ReplicationOptions,
  starve,
} from './replication.js';
import { holdsForAll, startGroup, stopAll } from './server-group.js';
import { moveSlot } from './slot-migration.js';

const NODE_TIMEOUT = 2_000;
/** A node stands for election no sooner than this after its last one. */
const ELECTION_INTERVAL = 4 * NODE_TIMEOUT;
/** Redis gives up on a manual failover after 5 s. */
const MANUAL_FAILOVER_TIMEOUT = 6_000;
const ENDLESS_NODE_TIMEOUT = 3_600_000;

const NODE_ARGS = [
  '--cluster-enabled yes',
  `--cluster-node-timeout ${NODE_TIMEOUT}`,
  // A replica may always take over, and never wanders to another primary.
  '--cluster-replica-validity-factor 0',
  '--cluster-migration-barrier 99',
].flatMap((setting) => setting.split(' '));

export interface ClusterOptions extends ReplicationOptions {
  /** Allows `isolatePrimary`. The nodes then talk through this process, so it must not block. */
  partitionable?: boolean;
}

/** Three primaries, each with its replicas. */
export function startCluster(options: ClusterOptions = {}): Promise<RedisCluster> {
  const { replicas = 1, password, partitionable = false } = options;
  const startNode = (): Promise<RedisServer> => startRedis({ password, args: NODE_ARGS });
  return startGroup(PRIMARY_COUNT * (1 + replicas), startNode, async (servers) => {
    const gates = partitionable ? new BusGates() : undefined;
    try {
      if (gates) for (const server of servers) await announceGate(server, gates);
      await formCluster(servers);
      const cluster = new RedisCluster(servers, gates);
      await cluster.whole();
      return cluster;
    } catch (error) {
      await gates?.stop();
      throw error;
    }
  });
}

async function announceGate(server: RedisServer, gates: BusGates): Promise<void> {
  const id = String(await server.call('CLUSTER', 'MYID'));
  await server.configure('cluster-announce-bus-port', await gates.open({ id, port: server.port }));
}

export class RedisCluster {
  /** For `new Cluster(nodes)`. */
  readonly nodes: Address[];
  private readonly electableAt = new Map<RedisServer, number>();

  constructor(
    readonly servers: RedisServer[],
    private readonly gates?: BusGates,
  ) {
    this.nodes = servers.map(addressOf);
  }

  async primaries(): Promise<RedisServer[]> {
    return (await this.view()).filter(ownsSlots).map(({ server }) => server);
  }

  async primaryOf(redisKey: string): Promise<RedisServer> {
    return ownerOf(keySlot(redisKey), await this.view()).server;
  }

  /** Replaces the key's primary. Resolves when the new one serves and the cluster is whole again. */
  async failover(redisKey: string, mode: FailoverMode): Promise<void> {
    const { former, replicas } = await this.readyToReplace(redisKey);
    const promotion = (timeout?: number): Promise<RedisServer> =>
      waitFor(
        async () => {
          const primary = await this.primaryOf(redisKey);
          return primary !== former.server && primary;
        },
        'the cluster to promote a replica',
        timeout,
      );
    if (mode === 'crash') {
      await former.server.kill();
      this.recordElection(await promotion());
      await former.server.restart();
    } else {
      const request = (): Promise<RedisServer> =>
        replicas[0]!.call('CLUSTER', 'FAILOVER').then(() => promotion(MANUAL_FAILOVER_TIMEOUT));
      this.recordElection(await waitFor(request, 'a manual failover'));
    }
    await this.whole();
  }

  /**
   * Cuts the key's primary off from all other nodes. It does not notice, as with a node timeout
   * that is longer than theirs, and so serves on beside its successor.
   */
  async isolatePrimary(redisKey: string): Promise<Isolation> {
    const { gates } = this;
    if (!gates) throw new Error('Start the cluster with `partitionable: true`.');
    const { former, replicas } = await this.readyToReplace(redisKey);
    await former.server.call('CONFIG', 'SET', 'cluster-node-timeout', ENDLESS_NODE_TIMEOUT);
    gates.isolate(former.id);
    const feeds = await Promise.all(replicas.map(starve));
    const heal = async (): Promise<void> => {
      for (const feed of feeds) await feed();
      gates.heal();
      await former.server.call('CONFIG', 'SET', 'cluster-node-timeout', NODE_TIMEOUT);
      await this.whole();
      this.recordElection(await this.primaryOf(redisKey));
    };
    return { port: former.server.port, heal };
  }

  /**
   * Moves the key's slot to another primary. `during` runs in the middle: `redisKey` has moved,
   * and the slot's other keys have not.
   */
  async migrateSlot(redisKey: string, during?: () => Promise<void>): Promise<void> {
    await this.whole();
    const slot = keySlot(redisKey);
    const primaries = (await this.view()).filter(ownsSlots);
    const source = ownerOf(slot, primaries);
    const target = primaries[(primaries.indexOf(source) + 1) % primaries.length]!;
    await moveSlot(slot, source, target, redisKey, during);
    await this.whole();
  }

  /** A new primary, with no slot. It resolves once all nodes know it. */
  async addNode(): Promise<RedisServer> {
    const node = await startRedis({ password: this.servers[0]!.password, args: NODE_ARGS });
    this.servers.push(node);
    const id = String(await node.call('CLUSTER', 'MYID'));
    for (const { port } of this.nodes) await node.call('CLUSTER', 'MEET', LOOPBACK, port);
    const knowsIt = async (server: RedisServer): Promise<boolean> =>
      String(await server.call('CLUSTER', 'NODES')).includes(id) &&
      String(await server.call('CLUSTER', 'INFO')).includes('cluster_state:ok');
    await waitFor(() => holdsForAll(this.servers, knowsIt), 'all nodes to meet the new one');
    return node;
  }

  /** Has `redis-cli --cluster reshard` move that many slots. */
  async reshard(source: RedisServer, target: RedisServer, slots: number): Promise<void> {
    const [from, to] = await Promise.all(
      [source, target].map((one) => one.call('CLUSTER', 'MYID')),
    );
    const cli = findOnPath('redis-cli') ?? 'valkey-cli';
    const move = `--cluster-from ${String(from)} --cluster-to ${String(to)} --cluster-slots ${slots} --cluster-yes`;
    const args = `--cluster reshard ${LOOPBACK}:${source.port} ${move}`.split(' ');
    const login = source.password === undefined ? [] : ['-a', source.password];
    await promisify(execFile)(cli, [...login, ...args], { maxBuffer: Infinity });
  }

  /** Resolves once all nodes serve and agree, and every replica is in sync. */
  async whole(): Promise<void> {
    await waitFor(async () => {
      const view = await this.view();
      return holdsForAll(this.servers, (server) => this.isSettled(server, view));
    }, 'the cluster to be whole');
  }

  async stop(): Promise<void> {
    await stopAll(this.servers);
    await this.gates?.stop();
  }

  /** Gives the key's primary and its replicas, once the first of those may stand for election. */
  private async readyToReplace(
    redisKey: string,
  ): Promise<{ former: ClusterMember; replicas: RedisServer[] }> {
    await this.whole();
    const view = await this.view();
    const former = ownerOf(keySlot(redisKey), view);
    const replicas = view.filter((one) => one.primaryId === former.id).map((one) => one.server);
    if (!replicas[0]) throw new Error('A failover needs a replica.');
    await sleep(Math.max(0, (this.electableAt.get(replicas[0]) ?? 0) - performance.now()));
    return { former, replicas };
  }

  private recordElection(winner: RedisServer): void {
    this.electableAt.set(winner, performance.now() + ELECTION_INTERVAL);
  }

  /** From the first node to answer, since any of them may be down or frozen. */
  private view(): Promise<ClusterMember[]> {
    return Promise.any(this.servers.map((server) => viewOf(server, this.servers)));
  }

  private async isSettled(server: RedisServer, view: ClusterMember[]): Promise<boolean> {
    const member = view.find((candidate) => candidate.server === server);
    if (!member?.healthy) return false;
    const primary = view.find(({ id }) => id === member.primaryId);
    return (
      (primary ? await isInSync(server, primary.server) : ownsSlots(member)) &&
      String(await server.call('CLUSTER', 'INFO')).includes('cluster_state:ok') &&
      fingerprint(await viewOf(server, this.servers)) === fingerprint(view)
    );
  }
}

function ownsSlots(member: ClusterMember): boolean {
  return member.slots.length > 0;
}
