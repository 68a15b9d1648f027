import { once } from 'node:events';
import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { NodeProcess } from '@app/dev-servers';
import { openDirectory, startNodeProcess } from '@app/dev-servers';
import { build } from 'esbuild';
import type { Commands } from './holder.main.js';

const pathTo = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** The process of holder.main.ts. It takes one command at a time. */
export class HolderProcess {
  private constructor(private readonly process: NodeProcess) {}

  static async start(): Promise<HolderProcess> {
    const { path } = await openDirectory();
    await symlink(pathTo('../../../../../node_modules'), join(path, 'node_modules'));
    await build({
      entryPoints: [pathTo('holder.main.ts')],
      outdir: path,
      outExtension: { '.js': '.mjs' },
      bundle: true,
      splitting: true,
      format: 'esm',
      platform: 'node',
      target: 'node20',
      packages: 'external',
    });
    const process = startNodeProcess(join(path, 'holder.main.mjs'), { ipc: true });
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
