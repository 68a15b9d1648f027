import { EventEmitter, once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type NodeProcess, type ProxySet, startNodeProcess } from '@app/dev-servers';
import { now } from '../clock.js';
import type { Exit, PerKey } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import type {
  Briefing,
  FromWorker,
  HoldOrder,
  Query,
  Signal,
  ToWorker,
} from '../worker/protocol.js';

const ENTRY = fileURLToPath(new URL('../worker/main.js', import.meta.url));
const PATIENCE = 90_000;
const EXIT_PATIENCE = 15_000;

/** The first workers start on a new Redis, as a test does. An app that starts later must assume nothing of the kind. */
export const IN_PRODUCTION = { NODE_ENV: 'production' };

export function logFile(directory: string): string {
  return join(directory, 'workers.log');
}

/** What a worker needs of the run. */
export interface Host {
  readonly record: Recorder;
  answer(query: Query): PerKey;
  passOn(ticket: string): void;
}

/** One of the contending processes, seen from outside, with the proxies that only it uses. */
export class Worker {
  private readonly signals = new EventEmitter();
  private process!: NodeProcess;
  private lives = 0;
  private expectedExit: Exit['how'] = 'crashed';
  private gone = Promise.resolve();

  constructor(
    readonly network: ProxySet,
    private readonly briefing: Omit<Briefing, 'process'>,
    private readonly host: Host,
  ) {}

  async start(): Promise<void> {
    const name = `w${this.briefing.worker}.${++this.lives}`;
    const args = [JSON.stringify({ ...this.briefing, process: name })];
    const env = { NO_COLOR: '1', ...(this.lives > 1 && IN_PRODUCTION) };
    const started = startNodeProcess(ENTRY, { args, ipc: true, env });
    this.process = started;
    this.expectedExit = 'crashed';
    started.child.on('message', (message: FromWorker) => this.receive(message));
    this.gone = started.exited.then((code) => {
      const how = this.expectedExit === 'by itself' && code !== 0 ? 'crashed' : this.expectedExit;
      this.host.record({ type: 'exit', process: name, at: now(), how });
      appendFileSync(logFile(this.briefing.settings.out), `${name}: ${how}\n${started.output}\n`);
    });
    if (!(await this.hear('ready'))) throw new Error(`${name} did not start:\n${started.output}`);
  }

  /** Resolves when the worker has the key and has read, or has failed to get it. */
  async hold(order: HoldOrder): Promise<void> {
    this.send({ type: 'hold', ...order });
    await this.hear('holding');
  }

  async forceRelease(key: string): Promise<void> {
    this.send({ type: 'force', key });
    await this.hear('forced');
  }

  offer(ticket: string): void {
    this.send({ type: 'ticket', ticket });
  }

  freeze(): void {
    this.process.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.process.child.kill('SIGCONT');
  }

  async kill(how: Exit['how'] = 'killed'): Promise<void> {
    this.expectedExit = how;
    this.process.child.kill('SIGKILL');
    await this.gone;
  }

  /** Lets the calls in progress end, and starts no more. */
  async rest(): Promise<void> {
    this.send({ type: 'rest' });
    await this.hear('idle');
  }

  async close(): Promise<void> {
    this.expectedExit = 'by itself';
    this.send({ type: 'close' });
    const lastResort = setTimeout(() => void this.kill('would not exit'), EXIT_PATIENCE);
    await this.gone;
    clearTimeout(lastResort);
  }

  /** False if the process ends or stays silent, which the checks find in the history. */
  private async hear(signal: Signal): Promise<boolean> {
    const heard = once(this.signals, signal, { signal: AbortSignal.timeout(PATIENCE) });
    return Promise.race([heard.then(Boolean), this.gone.then(() => false)]).catch(() => false);
  }

  private receive(message: FromWorker): void {
    if ('call' in message) {
      this.send({ type: 'answer', call: message.call, values: this.host.answer(message) });
    } else if (message.type === 'ticket') {
      this.host.passOn(message.ticket);
    } else {
      this.signals.emit(message.type);
    }
  }

  private send(message: ToWorker): void {
    // It fails only if the process has ended, and that is recorded.
    this.process.child.send(message, () => undefined);
  }
}
