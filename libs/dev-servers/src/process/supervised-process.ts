import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { PATIENCE } from '../wait-for.js';
import { leaveLastWill } from './last-will.js';

const KEPT_OUTPUT = 1_000_000;
const STOP_GRACE = 15_000;

export interface SupervisionOptions extends SpawnOptions {
  /** Sent to the child if this process ends first. */
  orphanSignal?: 'KILL' | 'INT';
}

/** A child process that never outlives this one. Ctrl-C does not reach it: its owner stops it. */
export class SupervisedProcess {
  readonly child: ChildProcess;
  /** The exit code, or null after a signal. By then `output` is complete. */
  readonly exited: Promise<number | null>;
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private text = '';
  private closed = false;

  constructor(program: string, args: string[], options: SupervisionOptions = {}) {
    const { orphanSignal = 'KILL', ...spawnOptions } = options;
    this.child = spawn(program, args, { detached: true, ...spawnOptions });
    if (this.child.pid !== undefined) {
      const revoke = leaveLastWill('kill -s "$1" "$2"', orphanSignal, String(this.child.pid));
      this.child.once('exit', revoke);
    }
    this.child.on('error', (error) => this.record(`${error.message}\n`));
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => this.record(text));
    }
    this.exited = new Promise((resolve) => {
      this.child.once('close', (code) => {
        this.closed = true;
        this.changes.emit('change');
        resolve(code);
      });
    });
  }

  /** The last megabyte of stdout and stderr, as they came. */
  get output(): string {
    return this.text;
  }

  /** Matches earlier output too. Rejects, with the output, if the process ends without a match. */
  async waitForOutput(pattern: RegExp, timeout: number = PATIENCE): Promise<RegExpExecArray> {
    const signal = AbortSignal.timeout(timeout);
    for (;;) {
      const match = pattern.exec(this.text);
      if (match) return match;
      if (this.closed || signal.aborted) {
        const outcome = this.closed ? 'ended' : `ran for ${timeout} ms`;
        const command = this.child.spawnfile;
        throw new Error(`${command} ${outcome} without printing ${pattern}:\n${this.text}`);
      }
      await once(this.changes, 'change', { signal }).catch(() => undefined);
    }
  }

  /** Ends the process, even a frozen one, and kills it if it ignores `signal` for too long. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.child.kill(signal);
    this.child.kill('SIGCONT');
    const lastResort = setTimeout(() => this.child.kill('SIGKILL'), STOP_GRACE);
    return this.exited.finally(() => clearTimeout(lastResort));
  }

  private record(text: string): void {
    this.text = (this.text + text).slice(-KEPT_OUTPUT);
    this.changes.emit('change');
  }
}
