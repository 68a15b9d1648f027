import { setTimeout as sleep } from 'node:timers/promises';
import keySlot from 'cluster-key-slot';
import { type Address, addressOf } from '../loopback.js';
import { waitFor } from '../wait-for.js';
import { type ClusterMember, fingerprint, ownerOf, viewOf } from './cluster-view.js';
import { formCluster, PRIMARY_COUNT } from './form-cluster.js';
import { type RedisServer, startRedis } from './redis-server.js';
import { type FailoverMode, isInSync, type ReplicationOptions } from './replication.js';
import { holdsForAll, startGroup, stopAll } from './server-group.js';
import { moveSlot } from './slot-migration.js';

const NODE_TIMEOUT = 2_000;
/** A node stands for election no sooner than this after its last one. */
const ELECTION_INTERVAL = 4 * NODE_TIMEOUT;
/** Redis gives up on a manual failover after 5 s. */
const MANUAL_FAILOVER_TIMEOUT = 6_000;

const NODE_ARGS = [
  '--cluster-enabled yes',
  `--cluster-node-timeout ${NODE_TIMEOUT}`,
  // A replica may always take over, and never wanders to another primary.
  '--cluster-replica-validity-factor 0',
  '--cluster-migration-barrier 99',
].flatMap((setting) => setting.split(' '));

/** Three primaries, each with its replicas. */
export function startCluster(options: ReplicationOptions = {}): Promise<RedisCluster> {
  const { replicas = 1, password } = options;
  const startNode = (): Promise<RedisServer> => startRedis({ password, args: NODE_ARGS });
  return startGroup(PRIMARY_COUNT * (1 + replicas), startNode, async (servers) => {
    await formCluster(servers);
    const cluster = new RedisCluster(servers);
    await cluster.whole();
    return cluster;
  });
}

export class RedisCluster {
  /** For `new Cluster(nodes)`. */
  readonly nodes: Address[];
  private readonly electableAt = new Map<RedisServer, number>();

  constructor(readonly servers: RedisServer[]) {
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
    await this.whole();
    const view = await this.view();
    const former = ownerOf(keySlot(redisKey), view);
    const replica = view.find(({ primaryId }) => primaryId === former.id);
    if (!replica) throw new Error('A failover needs a replica.');

    await sleep(Math.max(0, (this.electableAt.get(replica.server) ?? 0) - performance.now()));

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
        replica.server.call('CLUSTER', 'FAILOVER').then(() => promotion(MANUAL_FAILOVER_TIMEOUT));
      this.recordElection(await waitFor(request, 'a manual failover'));
    }
    await this.whole();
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

  /** Resolves once all nodes serve and agree, and every replica is in sync. */
  async whole(): Promise<void> {
    await waitFor(async () => {
      const view = await this.view();
      return holdsForAll(this.servers, (server) => this.isSettled(server, view));
    }, 'the cluster to be whole');
  }

  stop(): Promise<void> {
    return stopAll(this.servers);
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
