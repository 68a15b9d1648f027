import { atMost } from '../../common/at-most.js';
import type { AdminListener } from '../../lock/store/admin.js';
import type { Failure, StoreListener } from '../../lock/store/store.js';
import { BriefDisconnect } from '../client/connection.js';
import type { Login } from '../client/login.js';
import { readTarget, type RedisSource } from '../client/source/source.js';
import { Layout } from '../format/layout.js';
import { Confirmations } from '../loss/confirmations.js';
import { Graces } from '../loss/graces.js';
import { HeartbeatOperation } from '../loss/heartbeat-operation.js';
import { HeartbeatScheduler, type Pace } from '../loss/heartbeat-scheduler.js';
import { limitationsOf } from '../loss/limitations.js';
import { Dispatcher } from '../requests/dispatcher.js';
import { SHORTEST_GRACE } from '../scripts/scripts.js';
import { ClusterTopology } from '../servers/cluster-topology.js';
import type { Limitation } from '../servers/limitation.js';
import { SentinelTopology } from '../servers/sentinel-topology.js';
import type { Server } from '../servers/server.js';
import { SingleTopology } from '../servers/single-topology.js';
import type { Topology, TopologyListener } from '../servers/topology.js';
import { Activity } from './activity.js';
import { IdleWatch } from './idle-watch.js';
import { StatusLog } from './status-log.js';
import { WakeUps } from './wake-ups.js';

export interface RedisStoreSettings {
  readonly redis: RedisSource;
  readonly credentials?: Login | undefined;
  readonly prefix: string;
  readonly redisTimeout: number;
  readonly confirmReplicas: number;
  readonly restartGrace: number;
}

export interface SupervisorListener extends StoreListener, AdminListener {
  hasLeases(): boolean;
  /** Takes back the keys that only a `minHold` keeps. Called now and then, and after a possible loss. */
  reviewMinHolds(): void;
  hasMinHolds(): boolean;
  /** The server may have lost releases. */
  releaseAgain(server: Server): void;
}

/** All connections of one session, and what must happen when a server comes, goes or is replaced. */
export class Supervisor {
  readonly layout: Layout;
  /** The number of the Redis database. */
  readonly database: number;
  readonly topology: Topology;
  readonly dispatcher: Dispatcher;
  readonly graces: Graces;
  readonly heartbeatOperation: HeartbeatOperation;
  readonly heartbeats: HeartbeatScheduler;
  readonly activity: Activity;
  readonly confirmations: Confirmations;
  readonly wakeUps: WakeUps;
  readonly opened: Promise<void>;
  private resolveOpened: (() => void) | undefined;
  private resolveGranting: (() => void) | undefined;
  private readonly idleWatch = new IdleWatch(this);
  private readonly statusLog: StatusLog;
  private readonly login: Login | undefined;

  constructor(
    readonly settings: RedisStoreSettings,
    private readonly listener: SupervisorListener,
  ) {
    const { redis, credentials, prefix, redisTimeout } = settings;
    const target = readTarget(redis, credentials);
    const events = this.topologyListener();
    if (target.is === 'cluster') {
      const { cluster, login } = target;
      this.layout = new Layout((cluster.options.keyPrefix ?? '') + prefix, true);
      this.topology = new ClusterTopology(cluster, login, redisTimeout, events);
      this.database = 0;
      this.login = login;
    } else {
      const { options } = target;
      const Kind = options.sentinels ? SentinelTopology : SingleTopology;
      this.layout = new Layout((options.keyPrefix ?? '') + prefix, false);
      this.topology = new Kind(options, redisTimeout, events);
      this.database = options.db ?? 0;
      this.login = options.login;
    }
    this.dispatcher = new Dispatcher(this.topology);
    this.confirmations = new Confirmations(
      this.topology,
      this.dispatcher,
      settings.confirmReplicas,
    );
    this.graces = new Graces(settings.restartGrace, this);
    this.heartbeatOperation = new HeartbeatOperation(this, this.graces);
    this.heartbeats = new HeartbeatScheduler(this, this.graces, this.heartbeatOperation, {
      stateChanged: () => this.epochStateChanged(),
      lossSeen: (server) => listener.releaseAgain(server),
      graceBegan: (left, mayEndEarly) => this.statusLog.graceBegan(left, mayEndEarly),
      graceEnded: () => listener.wakeAll(),
      renewAll: () => this.renewAll(),
      evicted: () => listener.reviewMinHolds(),
      limitationFound: () => this.report(),
    });
    this.activity = new Activity({
      neededPace: () => this.neededPace(),
      paceChanged: (pace) => this.setPace(pace),
    });
    this.wakeUps = new WakeUps(this.layout, redisTimeout, listener, {
      settled: () => this.report(),
      slotOf: (server) => this.topology.listSlotsOf(server)[0] ?? 0,
      heartbeatRequested: () => this.heartbeats.hurryAll(),
    });
    this.statusLog = new StatusLog(listener.log, redisTimeout);
    this.opened = this.open();
  }

  /**
   * A script has found a grace that is news to this app. It may have to check in, so it sends a
   * heartbeat now.
   */
  refusedForGrace(server: Server, left: number): Failure {
    if (this.layout.hasOneSlot) this.heartbeats.hurry(server);
    return this.graces.refusalBy(server, left);
  }

  limitations(): Limitation[] {
    const ofServers = limitationsOf(this);
    return [...ofServers, ...this.topology.limitations(), ...this.wakeUps.limitations];
  }

  async close(): Promise<void> {
    this.activity.close();
    this.heartbeats.close();
    this.idleWatch.watch([]);
    await atMost(this.settings.redisTimeout, this.dispatcher.quiet());
    this.login?.close?.();
    this.topology.close();
    this.wakeUps.close();
    this.dispatcher.close();
    this.statusLog.close();
    this.resolveOpened?.();
    this.resolveGranting?.();
  }

  /**
   * Waits for the first connection, and then for a grace of up to a second. A test that has just
   * started its Redis thus gets its first lock.
   */
  private async open(): Promise<void> {
    const { redisTimeout } = this.settings;
    await atMost(redisTimeout, new Promise<void>((resolve) => (this.resolveOpened = resolve)));
    if (!this.graces.willGrantSoon) return;
    const granting = new Promise<void>((resolve) => (this.resolveGranting = resolve));
    await atMost(SHORTEST_GRACE + redisTimeout, granting);
  }

  private topologyListener(): TopologyListener {
    const { listener } = this;
    return {
      infoRead: (server, socket) => this.infoRead(server, socket),
      up: (server) => {
        this.changed();
        // In a new epoch, the leases are renewed after the first heartbeat instead.
        if (server.history.epoch.state.is !== 'unchecked') listener.renewAll();
        listener.wakeAll();
      },
      down: (server, cause) => this.down(server, cause),
      staleLogin: (cause) => this.statusLog.staleLogin(cause),
      limitationFound: () => this.report(),
      changed: () => this.changed(),
      unreachable: (cause) => this.unreachable(cause),
    };
  }

  private infoRead(server: Server, socket: 'new' | 'same'): void {
    const history = server.history;
    history.eviction.update(server.info, this.graces.wholeLength(server));
    history.infoRead(server.info, server.address, socket);
  }

  private down(server: Server, cause: Error): void {
    const servers = this.topology.servers();
    this.wakeUps.follow(servers);
    this.watchIfIdle();
    if (servers.includes(server) && !(cause instanceof BriefDisconnect)) this.unreachable(cause);
  }

  private changed(): void {
    this.heartbeats.review();
    this.wakeUps.follow(this.topology.servers());
    this.watchIfIdle();
    this.dispatcher.retry();
    this.listener.reviewMinHolds();
    this.report();
  }

  private unreachable(cause: Error): void {
    this.statusLog.down(cause);
    this.resolveOpened?.();
  }

  private epochStateChanged(): void {
    process.nextTick(() => {
      this.dispatcher.retry();
      if (!this.graces.willGrantSoon) this.resolveGranting?.();
    });
  }

  private renewAll(): void {
    this.listener.renewAll();
    this.listener.reviewMinHolds();
  }

  private neededPace(): Pace {
    this.listener.reviewMinHolds();
    if (this.listener.hasLeases()) return 'normal';
    return this.listener.hasMinHolds() ? 'slow' : 'idle';
  }

  private setPace(pace: Pace): void {
    this.topology.setIdle(pace === 'idle');
    this.heartbeats.setPace(pace);
    this.watchIfIdle();
  }

  private watchIfIdle(): void {
    const servers =
      this.heartbeats.isIdle && this.graces.restartGrace > 0 ? this.graces.serversInUse() : [];
    // A server that may evict everything still gets heartbeats, which notice a failover.
    this.idleWatch.watch(servers.filter((one) => !one.history.eviction.mayTakeAll));
  }

  private report(): void {
    this.statusLog.warnOnce(this.limitations());
    const servers = this.topology.servers();
    if (servers.length === 0 || servers.some(({ outage }) => outage)) return;
    this.statusLog.up();
    if (this.wakeUps.settled) this.resolveOpened?.();
  }
}
