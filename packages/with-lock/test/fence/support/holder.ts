import { once } from 'node:events';
import { dirname, join } from 'node:path';
import type { NodeProcess } from '@app/dev-servers';
import { startNodeProcess } from '@app/dev-servers';
import { bundle } from '../../support/bundle.js';
import type { Commands } from './holder.main.js';

/** The process of holder.main.ts. It takes one command at a time. */
export class HolderProcess {
  private constructor(private readonly process: NodeProcess) {}

  /** @param library The entry file of the library to run. By default, the source as it stands. */
  static async start(library?: string): Promise<HolderProcess> {
    const alias = library && {
      'nestjs-with-lock': library,
      'nestjs-with-lock/pg': join(dirname(library), 'pg/index.js'),
    };
    const program = await bundle('fence/support/holder.main', alias ? { alias } : {});
    const process = startNodeProcess(program, { ipc: true });
    await process.waitForOutput(/ready/);
    return new HolderProcess(process);
  }

  async run<Name extends keyof Commands>(name: Name, ...args: Parameters<Commands[Name]>) {
    this.process.child.send([name, ...args]);
    const [{ result, failure }] = await once(this.process.child, 'message');
    if (failure) throw new Error(failure);
    return result as Awaited<ReturnType<Commands[Name]>>;
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.process.child.kill(signal);
  }

  /** Gives the exit code once the process has ended by itself, with no command left to wait for. */
  dismiss(): Promise<number | null> {
    this.process.child.disconnect();
    return once(this.process.child, 'exit').then(([code]) => code);
  }

  async kill(): Promise<void> {
    this.process.child.kill('SIGKILL');
  }
}
