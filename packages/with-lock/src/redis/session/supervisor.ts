import { ignore } from '../../ignore.js';
import type { StoreListener } from '../../lock/store.js';
import { Hiccup } from '../client/connection.js';
import type { Login } from '../client/login.js';
import type { RedisSource } from '../client/source/source.js';
import { readTarget } from '../client/source/source.js';
import { Layout } from '../format/layout.js';
import { Confirmations } from '../loss/confirmations.js';
import { Eras } from '../loss/eras.js';
import { Graces } from '../loss/graces.js';
import { weaknessesOf } from '../loss/weaknesses.js';
import { Dispatcher } from '../requests/dispatcher.js';
import { BRIEF_GRACE } from '../scripts/scripts.js';
import { ClusterTopology } from '../servers/cluster-topology.js';
import { SentinelTopology } from '../servers/sentinel-topology.js';
import type { Server, ServerSettings } from '../servers/server.js';
import { SingleTopology } from '../servers/single-topology.js';
import type { Topology, TopologyListener } from '../servers/topology.js';
import { StatusLog } from './status-log.js';
import { WakeUps } from './wake-ups.js';

export interface RedisStoreSettings extends ServerSettings {
  readonly redis: RedisSource;
  readonly credentials?: Login | undefined;
  readonly prefix: string;
  readonly confirmReplicas: number;
  readonly restartGrace: number;
}

export interface SupervisorListener extends StoreListener {
  /** Called now and then, and whenever a server may have lost keys. */
  reviewResting(): void;
}

const LONGEST_HEARTBEAT = 5000;

/** All connections of one session, and what must happen when a server comes, goes or is replaced. */
export class Supervisor implements TopologyListener {
  readonly layout: Layout;
  /** The number of the Redis database. */
  readonly database: number;
  readonly topology: Topology;
  readonly dispatcher: Dispatcher;
  readonly eras: Eras;
  readonly graces: Graces;
  readonly confirmations: Confirmations;
  readonly wakeUps: WakeUps;
  readonly opened: Promise<void>;
  private markOpened: (() => void) | undefined;
  private markSettled: (() => void) | undefined;
  private readonly statusLog: StatusLog;
  private readonly heartbeat: NodeJS.Timeout;

  constructor(
    readonly settings: RedisStoreSettings,
    private readonly listener: SupervisorListener,
  ) {
    const { redis, credentials, prefix, redisTimeout } = settings;
    this.eras = new Eras(settings.restartGrace);
    const target = readTarget(redis, credentials);
    if (target.is === 'cluster') {
      this.layout = new Layout((target.cluster.options.keyPrefix ?? '') + prefix, true);
      this.topology = new ClusterTopology(target.cluster, target.login, settings, this);
    } else {
      this.layout = new Layout((target.options.keyPrefix ?? '') + prefix, false);
      const Kind = target.options.sentinels ? SentinelTopology : SingleTopology;
      this.topology = new Kind(target.options, settings, this);
    }
    this.database = target.is === 'cluster' ? 0 : (target.options.db ?? 0);
    this.dispatcher = new Dispatcher(this.topology);
    this.confirmations = new Confirmations(
      this.topology,
      this.eras,
      this.dispatcher,
      settings.confirmReplicas,
    );
    this.graces = new Graces(settings, this, {
      checked: () => this.checked(),
      graceBegan: (left) => this.statusLog.graceBegan(left),
      eraBegan: () => this.up(),
    });
    this.wakeUps = new WakeUps(this.layout, redisTimeout, listener, () => this.report());
    this.statusLog = new StatusLog(listener.log, redisTimeout);
    this.opened = this.open();
    const beat = Math.min(this.graces.longestSilence / 2, LONGEST_HEARTBEAT);
    this.heartbeat = setInterval(() => void this.lookAgain(), beat).unref();
  }

  described(server: Server, socket: 'new' | 'same'): void {
    this.eras.described(server, socket);
  }

  tookOver(server: Server, former: Server): void {
    this.eras.tookOver(server, former);
  }

  up(): void {
    this.changed();
    this.listener.renewAll();
    this.listener.wakeAll();
  }

  down(server: Server, cause: Error): void {
    const servers = this.topology.servers();
    this.wakeUps.follow(servers);
    if (servers.includes(server) && !(cause instanceof Hiccup)) this.unreachable(cause);
  }

  staleLogin(cause: Error): void {
    this.statusLog.staleLogin(cause);
  }

  weakened(): void {
    this.report();
  }

  changed(): void {
    this.graces.review();
    this.wakeUps.follow(this.topology.servers());
    this.dispatcher.retry();
    this.listener.reviewResting();
    this.report();
  }

  unreachable(cause: Error): void {
    this.statusLog.down(cause);
    this.markOpened?.();
  }

  weaknesses(): string[] {
    const ofServers = weaknessesOf(this);
    return [...ofServers, ...this.topology.weaknesses(), ...this.wakeUps.weaknesses];
  }

  async close(): Promise<void> {
    await atMost(this.settings.redisTimeout, this.dispatcher.quiet());
    clearInterval(this.heartbeat);
    this.graces.close();
    this.topology.close();
    this.wakeUps.close();
    this.dispatcher.close();
    this.statusLog.close();
    this.markOpened?.();
    this.markSettled?.();
  }

  /** The boot waits out the brief grace of a new server, so that a test's first call is served. */
  private async open(): Promise<void> {
    const { redisTimeout } = this.settings;
    await atMost(redisTimeout, new Promise((resolve) => (this.markOpened = resolve)));
    if (!this.graces.isSettling) return;
    await atMost(
      BRIEF_GRACE + redisTimeout,
      new Promise((resolve) => (this.markSettled = resolve)),
    );
  }

  private checked(): void {
    process.nextTick(() => {
      this.dispatcher.retry();
      this.listener.reviewResting();
    });
    if (!this.graces.isSettling) this.markSettled?.();
  }

  /** Finds what no broken connection tells of: a failover behind a proxy, or a new eviction policy. */
  private async lookAgain(): Promise<void> {
    const servers = this.topology.servers().filter(({ outage }) => !outage);
    const changes = servers.map(async (server) => {
      const [era, needsLedger] = [this.eras.of(server), this.eras.needsLedger(server)];
      await server.readInfo().catch(ignore);
      return era !== this.eras.of(server) || needsLedger !== this.eras.needsLedger(server);
    });
    if ((await Promise.all(changes)).includes(true)) this.up();
    this.graces.reviewAll();
    this.listener.reviewResting();
  }

  private report(): void {
    this.statusLog.warnOnce(this.weaknesses());
    const servers = this.topology.servers();
    if (servers.length === 0 || servers.some(({ outage }) => outage)) return;
    this.statusLog.up();
    if (this.wakeUps.settled) this.markOpened?.();
  }
}

function atMost(time: number, promise: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, time);
    void promise.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
