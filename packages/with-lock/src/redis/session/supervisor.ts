import type { Failure, StoreListener, Weakness } from '../../lock/store.js';
import { Hiccup } from '../client/connection.js';
import type { Login } from '../client/login.js';
import type { RedisSource } from '../client/source/source.js';
import { readTarget } from '../client/source/source.js';
import { Layout } from '../format/layout.js';
import type { Pace } from '../loss/beats.js';
import { Beats } from '../loss/beats.js';
import { confirmationOf, Confirmations } from '../loss/confirmations.js';
import { Graces } from '../loss/graces.js';
import { Histories } from '../loss/history.js';
import { Roll } from '../loss/roll.js';
import { weaknessesOf } from '../loss/weaknesses.js';
import { Dispatcher } from '../requests/dispatcher.js';
import { SHORTEST_GRACE } from '../scripts/scripts.js';
import { ClusterTopology } from '../servers/cluster-topology.js';
import { SentinelTopology } from '../servers/sentinel-topology.js';
import type { Server, ServerSettings } from '../servers/server.js';
import { SingleTopology } from '../servers/single-topology.js';
import type { Takeover, Topology, TopologyListener } from '../servers/topology.js';
import { Activity } from './activity.js';
import { StatusLog } from './status-log.js';
import { WakeUps } from './wake-ups.js';

export interface RedisStoreSettings extends ServerSettings {
  readonly redis: RedisSource;
  readonly credentials?: Login | undefined;
  readonly prefix: string;
  readonly confirmReplicas: number;
  readonly restartGrace: number;
  /** What `restartGrace` would be in 0.2, whose processes trust a lease for that long. */
  readonly olderGrace: number;
}

export interface SupervisorListener extends StoreListener {
  /** Called now and then, and whenever a server may have lost keys. */
  reviewResting(): void;
  hasResting(): boolean;
  /** The server may have lost releases. */
  releaseAgain(server: Server): void;
}

/** All connections of one session, and what must happen when a server comes, goes or is replaced. */
export class Supervisor implements TopologyListener {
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
    if (target.is === 'cluster') {
      this.layout = new Layout((target.cluster.options.keyPrefix ?? '') + prefix, true);
      this.topology = new ClusterTopology(target.cluster, target.login, settings, this);
    } else {
      this.layout = new Layout((target.options.keyPrefix ?? '') + prefix, false);
      const Kind = target.options.sentinels ? SentinelTopology : SingleTopology;
      this.topology = new Kind(target.options, settings, this);
    }
    this.database = target.is === 'cluster' ? 0 : (target.options.db ?? 0);
    this.login = target.is === 'cluster' ? target.login : target.options.login;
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
      weakened: () => this.report(),
    });
    this.activity = new Activity({
      holdings: () => this.holdings(),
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

  described(server: Server, socket: 'new' | 'same'): void {
    const history = this.histories.of(server);
    // Even an idle app leaves word of a new era, or the next one to come would take it for just begun.
    if (server.info.identity !== history.era.info.identity) this.activity.stir();
    history.eviction.update(server.info, this.graces.wholeLength(server));
    history.described(server.info, server.address, socket);
  }

  tookOver(server: Server, takeover: Takeover): void {
    this.histories.of(server).tookOver(this.histories.of(takeover.former), takeover);
  }

  /** A script has found a grace that this app did not know of, and that may need it to check in. */
  refusedForGrace(server: Server, left: number): Failure {
    if (this.layout.hasOneSlot) this.beats.hurry(server);
    return this.graces.refusalBy(server, left);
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
    this.beats.review();
    this.wakeUps.follow(this.topology.servers());
    this.dispatcher.retry();
    this.listener.reviewResting();
    this.report();
  }

  unreachable(cause: Error): void {
    this.statusLog.down(cause);
    this.markOpened?.();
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

  /** The boot waits out the brief grace of a new server, so that a test's first call is served. */
  private async open(): Promise<void> {
    const { redisTimeout } = this.settings;
    await atMost(redisTimeout, new Promise((resolve) => (this.markOpened = resolve)));
    if (!this.graces.isSettling) return;
    await atMost(
      SHORTEST_GRACE + redisTimeout,
      new Promise((resolve) => (this.markSettled = resolve)),
    );
  }

  private checked(): void {
    process.nextTick(() => {
      this.dispatcher.retry();
      if (!this.graces.isSettling) this.markSettled?.();
    });
  }

  private reconfirm(): void {
    this.listener.renewAll();
    this.listener.reviewResting();
  }

  private holdings(): 'leases' | 'minHolds' | 'nothing' {
    this.listener.reviewResting();
    if (this.listener.leases().length > 0) return 'leases';
    return this.listener.hasResting() ? 'minHolds' : 'nothing';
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

function atMost(time: number, promise: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, time);
    void promise.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
