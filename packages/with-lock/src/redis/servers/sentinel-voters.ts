import { mapAddress, splitAddress, type ConnectionOptions } from '../client/client-options.js';
import { enoughOf, reachedBy, type Voters } from './primary-proof.js';
import { SentinelWatch, type SentinelAddress, type SentinelReport } from './sentinel-watch.js';
import type { Server } from './server.js';

const POLL_INTERVAL = 200;
const DISCOVERY_INTERVAL = 1000;
/**
 * Refused connections never bring the count of Sentinels below this. A firewall can refuse them
 * too, and then one Sentinel alone would be enough for a proof.
 */
const SMALLEST_SET = 3;

/**
 * Asks the Sentinels who the primary is, and tells when one of them names a new one. ioredis's own
 * `failoverDetector` is not used: it misses an announcement that is made while it reconnects, and
 * in version 5 it can end the process with an unhandled rejection.
 */
export class SentinelVoters implements Voters {
  /** How many replicas the Sentinels know, any of which they may promote. */
  replicas = 1;
  private sentinels: number;
  private readonly listed: SentinelWatch[];
  /** The Sentinels that the user has not listed. They too count towards a majority. */
  private readonly discovered = new Map<string, SentinelWatch>();
  private nextDiscovery = 0;
  /** The addresses of the unlisted Sentinels that another has found to be down. */
  private down: string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(
    private readonly options: ConnectionOptions,
    private readonly redisTimeout: number,
    private readonly listener: { answered(): void; newPrimary(address: string): void },
  ) {
    this.listed = (options.sentinels ?? []).map((address) => this.watch(address));
    this.sentinels = this.listed.length;
    this.setIdle(false);
  }

  get someAreDown(): boolean {
    return this.down.length > 0;
  }

  setIdle(isIdle: boolean): void {
    clearInterval(this.timer);
    if (isIdle) return;
    this.timer = setInterval(() => this.poll(), POLL_INTERVAL).unref();
    this.poll();
  }

  namedAt({ address, info }: Server): number {
    const times = new Map<string | undefined, number>();
    for (const { id, report } of this.watches()) {
      if (!report) continue;
      const { named, primary, askedAt } = report;
      const described = `${primary.ip}:${primary.port}`;
      // A Sentinel may give a host name where we have an IP address, so the run id is compared too.
      const isDescribed =
        this.reach(described) === address ||
        (info.runId !== undefined && primary.runid === info.runId);
      // One Sentinel that reports a failover is enough to deny the proof. The one that leads it
      // knows up to a second before the others.
      const isReplacing = primary.flags?.includes('failover_in_progress') === true;
      if (isDescribed && isReplacing && performance.now() - askedAt < this.redisTimeout)
        return -Infinity;
      if (named === described ? isDescribed : this.reach(named) === address) times.set(id, askedAt);
    }
    return reachedBy(enoughOf(this.running()), [...times.values()]);
  }

  poll(): void {
    for (const watch of this.watches()) void watch.ask();
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.timer);
    for (const watch of this.watches()) watch.close();
  }

  /**
   * How many Sentinels may be running. Their own count includes those that are gone for good. One
   * is left out only if the others find it down and its host refuses our connection. One that is
   * merely silent may still be voting, behind a partition.
   */
  private running(): number {
    let count = this.sentinels;
    for (const address of this.down) if (this.discovered.get(address)?.isRefused) count--;
    return Math.max(count, Math.min(this.sentinels, SMALLEST_SET));
  }

  private watches(): SentinelWatch[] {
    return [...this.listed, ...this.discovered.values()];
  }

  private reach(address: string): string {
    return mapAddress(address, this.options.natMap);
  }

  private watch(address: SentinelAddress): SentinelWatch {
    const watch = new SentinelWatch(address, this.options, this.redisTimeout, (report, before) =>
      this.answered(watch, report, before),
    );
    return watch;
  }

  private answered(
    watch: SentinelWatch,
    report: SentinelReport,
    before: SentinelReport | undefined,
  ): void {
    const most = (field: string, otherwise: number): number => {
      const counts = this.watches().flatMap((one) => one.report?.primary[field] ?? []);
      return counts.length > 0 ? Math.max(...counts.map(Number)) : otherwise;
    };
    this.replicas = most('num-slaves', 1);
    const sentinels = most('num-other-sentinels', this.listed.length - 1) + 1;
    if (sentinels !== this.sentinels) {
      this.sentinels = sentinels;
      this.nextDiscovery = 0;
      this.down = [];
    }
    if (before && before.named !== report.named) this.listener.newPrimary(this.reach(report.named));
    if (this.listed.length < this.sentinels && this.listed.includes(watch))
      void this.discover(watch);
    this.listener.answered();
  }

  private async discover(from: SentinelWatch): Promise<void> {
    if (performance.now() < this.nextDiscovery) return;
    this.nextDiscovery = performance.now() + DISCOVERY_INTERVAL;
    const others = await from.otherSentinels();
    if (this.isClosed || others.length === 0) return;
    const unlisted = others.filter(({ runid }) => !this.listed.some(({ id }) => id === runid));
    const addresses = unlisted.map(({ ip, port }) => this.reach(`${ip}:${port}`));
    this.down = addresses.filter((_, index) => unlisted[index]?.flags?.includes('s_down'));
    for (const [address, watch] of this.discovered) {
      if (!addresses.includes(address) && this.discovered.delete(address)) watch.close();
    }
    for (const address of addresses) {
      if (!this.discovered.has(address))
        this.discovered.set(address, this.watch(splitAddress(address)));
    }
  }
}
