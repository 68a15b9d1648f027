import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type NodeProcess, type ProxySet, startNodeProcess } from '@app/dev-servers';
import { Random, type Range } from '../random.js';
import type { Settings } from '../settings.js';
import type { Route } from '../worker/protocol.js';
import { IN_PRODUCTION } from './worker.js';

const ENTRY = fileURLToPath(new URL('../worker/bystanders.main.js', import.meta.url));
/** In leases. */
const RUNS: Range = [1, 8];
const FREEZES: Range = [0.1, 1.5];

/** A process of apps that start, fall idle, wake and close whatever else goes on. It is frozen now and then. */
export class Bystanders {
  private readonly process: NodeProcess;
  private readonly end = new AbortController();
  private readonly freezing: Promise<void>;

  constructor(
    private readonly network: ProxySet,
    route: Route,
    settings: Settings,
  ) {
    const args = [JSON.stringify({ route, settings })];
    this.process = startNodeProcess(ENTRY, { args, env: IN_PRODUCTION });
    this.freezing = this.freezeNowAndThen(settings);
  }

  async stop(): Promise<void> {
    if (this.end.signal.aborted) return;
    const { child, output } = this.process;
    const hasCrashed = child.exitCode !== null;
    this.end.abort();
    await this.freezing;
    await this.process.stop();
    await this.network.stop();
    if (hasCrashed) throw new Error(`The bystanders have crashed:\n${output}`);
  }

  private async freezeNowAndThen({ seed, ttl }: Settings): Promise<void> {
    const { signal } = this.end;
    const random = new Random(`${seed}/bystanders`);
    const pause = (range: Range): Promise<void> =>
      sleep(ttl * random.between(range), undefined, { signal }).catch(() => undefined);
    while (!signal.aborted) {
      await pause(RUNS);
      this.process.child.kill('SIGSTOP');
      await pause(FREEZES);
      this.process.child.kill('SIGCONT');
    }
  }
}
