import { once } from 'node:events';
import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { NodeProcess } from '@app/dev-servers';
import { openDirectory, startNodeProcess } from '@app/dev-servers';
import { build } from 'esbuild';
import { IOREDIS } from './ioredis.js';
import type { Commands } from './lock-process.main.js';
import type { AppOptions } from './stage.js';
import type { Target } from './target.js';

const pathTo = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

let entry: Promise<string> | undefined;

/** A Nest app in a real process, which can be killed or frozen. It takes one command at a time. */
export class LockProcess {
  private constructor(private readonly process: NodeProcess) {}

  static async start(target: Target, options: AppOptions): Promise<LockProcess> {
    const args = [JSON.stringify({ target, options })];
    const process = startNodeProcess(await (entry ??= bundle()), { args, ipc: true });
    await process.waitForOutput(/ready/);
    return new LockProcess(process);
  }

  get pid(): number {
    return this.process.child.pid!;
  }

  /** Rejects with the `code` of a lock error as its message. Never settles if the process dies. */
  async run<Name extends keyof Commands>(name: Name, ...args: Parameters<Commands[Name]>) {
    this.process.child.send([name, ...args]);
    const [{ result, failure }] = await once(this.process.child, 'message');
    if (failure) throw new Error(failure);
    return result as Awaited<ReturnType<Commands[Name]>>;
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.process.child.kill(signal);
  }

  /** Closes the app, and gives the exit code once the process has ended by itself. */
  close(): Promise<number | null> {
    this.process.child.kill('SIGUSR2');
    return this.process.exited;
  }

  async kill(): Promise<void> {
    await this.process.stop('SIGKILL');
  }
}

/** Compiles the library's source as it stands, for the ioredis that is under test. */
async function bundle(): Promise<string> {
  const { path } = await openDirectory();
  const outfile = join(path, 'main.mjs');
  await symlink(pathTo('../../../../node_modules'), join(path, 'node_modules'));
  await build({
    entryPoints: [pathTo('lock-process.main.ts')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    packages: 'external',
    alias: { ioredis: IOREDIS },
  });
  return outfile;
}
