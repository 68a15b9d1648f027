import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reply, Tasks } from '../worker/main.js';

type Order<Task extends keyof Tasks> = Parameters<Tasks[Task]>;
type Result<Task extends keyof Tasks> = Awaited<ReturnType<Tasks[Task]>>;

/** How long a task may overrun its own length before it counts as stuck. */
const PATIENCE = 120_000;

/**
 * A worker is idle while the other contenders run. V8's memory reducer would then shrink its heap
 * and undo its warm-up, so that its next round ran at half the rate.
 */
const NODE_FLAGS = ['--expose-gc', '--no-memory-reducer', '--disable-warning=ExperimentalWarning'];

/** The harness's handle on one process that takes locks. */
export class WorkerProcess implements AsyncDisposable {
  private readonly child: ChildProcess;
  private readonly exited = new AbortController();

  /** @param profile The path of its CPU profile, without the extension. */
  constructor(profile?: string) {
    const profiling = profile
      ? [
          '--cpu-prof',
          `--cpu-prof-dir=${dirname(profile)}`,
          `--cpu-prof-name=${basename(profile)}.cpuprofile`,
        ]
      : [];
    this.child = fork(new URL('../worker/main.js', import.meta.url), {
      execArgv: [...NODE_FLAGS, ...profiling],
      serialization: 'advanced',
    });
    this.child.once('exit', (code, signal) => {
      this.exited.abort(new Error(`A worker ended with ${signal ?? `code ${code}`}`));
    });
  }

  async run<Task extends keyof Tasks>(task: Task, ...[order]: Order<Task>): Promise<Result<Task>> {
    const { signal } = this.exited;
    signal.throwIfAborted();
    const length = order && 'seconds' in order ? order.seconds * 1000 : 0;
    const watchdog = setTimeout(() => {
      this.exited.abort(new Error(`A worker was stuck in ${task}`));
      this.child.kill('SIGKILL');
    }, length + PATIENCE);
    try {
      this.child.send({ task, order });
      const [reply] = (await once(this.child, 'message', { signal })) as [Reply<Result<Task>>];
      if ('error' in reply) throw new Error(reply.error);
      return reply.result;
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(watchdog);
    }
  }

  async freeze(time: number): Promise<void> {
    this.child.kill('SIGSTOP');
    await sleep(time);
    this.child.kill('SIGCONT');
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.exited.signal.aborted) return;
    if (this.child.connected) this.child.disconnect();
    await once(this.child, 'exit');
  }
}
