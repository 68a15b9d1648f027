import { atMost } from '../../at-most.js';
import type { Failure, StoreListener, Weakness } from '../../lock/store.js';
import { BriefDisconnect } from '../client/connection.js';
import type { Login } from '../client/login.js';
import { readTarget, type RedisSource } from '../client/source/source.js';
import { Layout } from '../format/layout.js';
import { Beats, type Pace } from '../loss/beats.js';
import { confirmationOf, Confirmations } from '../loss/confirmations.js';
import { Graces } from '../loss/graces.js';
import { Histories } from '../loss/history.js';
import { Roll } from '../loss/roll.js';
import { weaknessesOf } from '../loss/weaknesses.js';
import { Dispatcher } from '../requests/dispatcher.js';
import { SHORTEST_GRACE } from '../scripts/scripts.js';
import { ClusterTopology } from '../servers/cluster-topology.js';
import { SentinelTopology } from '../servers/sentinel-topology.js';
import type { Server } from '../servers/server.js';
import { SingleTopology } from '../servers/single-topology.js';
import type { Topology, TopologyListener } from '../servers/topology.js';
import { Activity } from './activity.js';
import { StatusLog } from './status-log.js';
import { WakeUps } from './wake-ups.js';

export interface RedisStoreSettings {
  readonly redis: RedisSource;
  readonly credentials?: Login | undefined;
  readonly prefix: string;
  readonly redisTimeout: number;
  readonly confirmReplicas: number;
  readonly restartGrace: number;
  /** What `restartGrace` would be in 0.2, whose processes trust a lease for that long. */
  readonly olderGrace: number;
}

export interface SupervisorListener extends StoreListener {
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
  readonly histories = new Histories();
  readonly graces: Graces;
  readonly roll: Roll;
  readonly beats: Beats;
  readonly activity: Activity;
  readonly confirmations: Confirmations;
  readonly wakeUps: WakeUps;
  readonly opened: Promise<void>;
  private markOpened: (() => void) | undefined;
  private markSettled: (() => void) | undefined;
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
      this.histories,
      this.dispatcher,
      settings.confirmReplicas,
    );
    this.graces = new Graces(settings.restartGrace, this);
    const coversInUse = () =>
      new Set(listener.leases().map((lease) => confirmationOf(lease).cover));
    this.roll = new Roll(this, this.graces, settings.olderGrace, coversInUse);
    this.beats = new Beats(this, this.graces, this.roll, {
      checked: () => this.checked(),
      lossSeen: (server) => listener.releaseAgain(server),
      graceBegan: (left) => this.statusLog.graceBegan(left),
      graceEnded: () => listener.wakeAll(),
      reconfirm: () => this.reconfirm(),
      evicted: () => listener.reviewMinHolds(),
      weakened: () => this.report(),
    });
    this.activity = new Activity({
      neededPace: () => this.neededPace(),
      paceChanged: (pace) => this.setPace(pace),
    });
    this.wakeUps = new WakeUps(this.layout, redisTimeout, listener, {
      settled: () => this.report(),
      slotOf: (server) => this.topology.slotsOf(server)[0] ?? 0,
      askedToBeat: () => this.beats.hurryAll(),
    });
    this.statusLog = new StatusLog(listener.log, redisTimeout);
    this.opened = this.open();
  }

  /** A script has found a grace that this app did not know of. It beats now, since it may have to check in. */
  refusedForGrace(server: Server, left: number): Failure {
    if (this.layout.hasOneSlot) this.beats.hurry(server);
    return this.graces.refusalBy(server, left);
  }

  weaknesses(): Weakness[] {
    const ofServers = weaknessesOf(this);
    return [...ofServers, ...this.topology.weaknesses(), ...this.wakeUps.weaknesses];
  }

  async close(): Promise<void> {
    this.activity.close();
    this.beats.setPace('off');
    await atMost(this.settings.redisTimeout, this.dispatcher.quiet());
    this.login?.close?.();
    this.topology.close();
    this.wakeUps.close();
    this.dispatcher.close();
    this.statusLog.close();
    this.markOpened?.();
    this.markSettled?.();
  }

  /**
   * Waits for the first connection, and then for the brief grace of a new server. A test that has
   * just started its Redis thus gets its first lock.
   */
  private async open(): Promise<void> {
    const { redisTimeout } = this.settings;
    await atMost(redisTimeout, new Promise<void>((resolve) => (this.markOpened = resolve)));
    if (!this.graces.isSettling) return;
    const settled = new Promise<void>((resolve) => (this.markSettled = resolve));
    await atMost(SHORTEST_GRACE + redisTimeout, settled);
  }

  private topologyListener(): TopologyListener {
    const { histories, listener } = this;
    return {
      described: (server, socket) => this.described(server, socket),
      up: () => {
        this.changed();
        listener.renewAll();
        listener.wakeAll();
      },
      down: (server, cause) => this.down(server, cause),
      staleLogin: (cause) => this.statusLog.staleLogin(cause),
      weakened: () => this.report(),
      changed: () => this.changed(),
      tookOver: (server, takeover) =>
        histories.of(server).tookOver(histories.of(takeover.former), takeover),
      unreachable: (cause) => this.unreachable(cause),
    };
  }

  private described(server: Server, socket: 'new' | 'same'): void {
    const history = this.histories.of(server);
    // Even an idle app beats in a new era, so that the roll has the time of its start. Otherwise
    // the next app to come might take the era for just begun, and wait out a grace.
    if (server.info.identity !== history.era.info.identity) this.activity.beatUntilNextReview();
    history.eviction.update(server.info, this.graces.wholeLength(server));
    history.described(server.info, server.address, socket);
  }

  private down(server: Server, cause: Error): void {
    const servers = this.topology.servers();
    this.wakeUps.follow(servers);
    if (servers.includes(server) && !(cause instanceof BriefDisconnect)) this.unreachable(cause);
  }

  private changed(): void {
    this.beats.review();
    this.wakeUps.follow(this.topology.servers());
    this.dispatcher.retry();
    this.listener.reviewMinHolds();
    this.report();
  }

  private unreachable(cause: Error): void {
    this.statusLog.down(cause);
    this.markOpened?.();
  }

  private checked(): void {
    process.nextTick(() => {
      this.dispatcher.retry();
      if (!this.graces.isSettling) this.markSettled?.();
    });
  }

  private reconfirm(): void {
    this.listener.renewAll();
    this.listener.reviewMinHolds();
  }

  private neededPace(): Pace {
    this.listener.reviewMinHolds();
    if (this.listener.leases().length > 0) return 'normal';
    return this.listener.hasMinHolds() ? 'slow' : 'off';
  }

  private setPace(pace: Pace): void {
    this.topology.setIdle(pace === 'off');
    this.beats.setPace(pace);
  }

  private report(): void {
    this.statusLog.warnOnce(this.weaknesses());
    const servers = this.topology.servers();
    if (servers.length === 0 || servers.some(({ outage }) => outage)) return;
    this.statusLog.up();
    if (this.wakeUps.settled) this.markOpened?.();
  }
}
