import { fileURLToPath } from 'node:url';
import type { NodeProcess } from '@app/dev-servers';
import { startNodeProcess } from '@app/dev-servers';
import { bundle } from './bundle.js';
import { IOREDIS } from './ioredis.js';
import type { Commands } from './lock-process.main.js';
import type { AppOptions } from './stage.js';
import type { Target } from './target.js';

const SOURCE = fileURLToPath(new URL('../../src/index.ts', import.meta.url));

/** By the library that each was made with. */
const bundles = new Map<string, Promise<string>>();

interface Reply {
  id: number;
  result?: unknown;
  failure?: string;
}

/** A Nest app in a real process, which can be killed or frozen. */
export class LockProcess {
  private readonly onReply: ((reply: Reply) => void)[] = [];

  private constructor(private readonly process: NodeProcess) {
    process.child.on('message', (reply: Reply) => this.onReply[reply.id]!(reply));
  }

  /** @param library The entry file of the library to run. By default, the source as it stands. */
  static async start(target: Target, options: AppOptions, library = SOURCE): Promise<LockProcess> {
    if (!bundles.has(library)) bundles.set(library, bundleWith(library));
    const args = [JSON.stringify({ target, options })];
    const process = startNodeProcess(await bundles.get(library)!, { args, ipc: true });
    await process.waitForOutput(/ready/);
    return new LockProcess(process);
  }

  get pid(): number {
    return this.process.child.pid!;
  }

  /** Rejects with the `code` of a lock error as its message. Never settles if the process dies. */
  async run<Name extends keyof Commands>(name: Name, ...args: Parameters<Commands[Name]>) {
    const { result, failure } = await new Promise<Reply>((resolve) => {
      const id = this.onReply.push(resolve) - 1;
      this.process.child.send([id, name, ...args]);
    });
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

/** Compiles the program with this library, for the ioredis that is under test. */
function bundleWith(library: string): Promise<string> {
  return bundle('support/lock-process.main', {
    splitting: false,
    packages: 'bundle',
    // Nest is in the bundle, which halves the time of a start. These are its optional peers.
    external: [
      IOREDIS,
      '@nestjs/microservices',
      '@nestjs/platform-express',
      '@nestjs/websockets',
      'class-*',
    ],
    alias: { ioredis: IOREDIS, 'nestjs-with-lock': library },
  });
}
