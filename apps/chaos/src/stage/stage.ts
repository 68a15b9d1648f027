import { setTimeout as sleep } from 'node:timers/promises';
import { type PostgresServer, startPostgres, startProxies, waitFor } from '@app/dev-servers';
import { recoveryLimit } from '../checks/progress.js';
import { now } from '../clock.js';
import type { PerKey } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import { type Settings, WORKER_COUNT } from '../settings.js';
import type { Query } from '../worker/protocol.js';
import { Bystanders } from './bystanders.js';
import { createCounters, readCounters } from './counter-table.js';
import { survey } from './survey.js';
import type { Topology } from './topology.js';
import { UnfencedCopy } from './unfenced-copy.js';
import { Worker } from './worker.js';

/** The workers, Redis, and both copies of the counters. */
export class Stage {
  readonly workers: Worker[] = [];
  private readonly unfencedCopy: UnfencedCopy;
  private bystanders: Bystanders | undefined;
  private postgres: PostgresServer | undefined;
  /** For each worker and each key, when its latest call with an accepted write had entered. */
  private readonly served = new Map<number | string, number>();

  constructor(
    readonly settings: Settings,
    readonly topology: Topology,
    readonly record: Recorder,
  ) {
    this.unfencedCopy = new UnfencedCopy(record);
  }

  async open(): Promise<void> {
    const { settings, topology, record } = this;
    this.postgres = await startPostgres();
    const databaseUrl = this.postgres.url;
    await createCounters(databaseUrl, settings.keys);
    for (let worker = 0; worker < WORKER_COUNT; worker++) {
      const network = await startProxies([...topology.servers, ...topology.sentinels]);
      const briefing = { settings, worker, route: topology.routeThrough(network), databaseUrl };
      const host = {
        record,
        answer: (query: Query): PerKey => this.answer(worker, query),
        passOn: (ticket: string): void => this.workers.forEach((one) => one.offer(ticket)),
      };
      this.workers.push(new Worker(network, briefing, host));
    }
    await Promise.all(this.workers.map((worker) => worker.start()));
    await this.progress();
    if (settings.lock !== 'ours' || settings.classic) return;
    const network = await startProxies([...topology.servers, ...topology.sentinels]);
    this.bystanders = new Bystanders(network, topology.routeThrough(network), settings);
  }

  /** Waits until every worker and every key is served anew. The checks judge how long it took. */
  async progress(): Promise<void> {
    const since = now();
    const all = [...this.workers.keys(), ...this.settings.keys];
    const served = (): boolean => all.every((one) => (this.served.get(one) ?? 0) > since);
    await waitFor(served, 'progress', recoveryLimit(this.settings)).catch(() => undefined);
  }

  /** Notes that these workers have no primary from now until `end` has settled. */
  async recordOutage(
    victims: Worker[],
    end: Promise<unknown>,
    { failover = false } = {},
  ): Promise<void> {
    const workers = victims.map((victim) => this.workers.indexOf(victim));
    const from = now();
    await end.finally(() => this.record({ type: 'outage', workers, from, until: now(), failover }));
  }

  /** Ends the work, records what is stored a lease later, and only then closes the workers. */
  async windDown(): Promise<void> {
    await Promise.all([...this.workers.map((worker) => worker.rest()), this.bystanders?.stop()]);
    await sleep(this.settings.ttl);
    const surveys = await Promise.all((await this.topology.primaries()).map(survey));
    for (const leftover of surveys.flat()) this.record(leftover);
    this.record({ type: 'tally', values: await readCounters(this.postgres!.url) });
    await Promise.all(this.workers.map((worker) => worker.close()));
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.kill()));
    await Promise.all(this.workers.map(({ network }) => network.stop()));
    await Promise.all([this.topology.stop(), this.postgres?.stop(), this.bystanders?.stop()]);
  }

  private answer(worker: number, query: Query): PerKey {
    if (query.type === 'write' && query.counters.fenced) {
      for (const one of [worker, ...query.keys]) this.served.set(one, query.enteredAt);
    }
    return this.unfencedCopy.answer(query);
  }
}
