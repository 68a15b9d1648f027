import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import type { LockError, LockHandle, LockOptions } from 'nestjs-with-lock';
import { RedisLockModule, RedisLockService } from 'nestjs-with-lock';
import type { AppOptions } from './stage.js';
import { sourceOf } from './target.js';

const { target, options } = JSON.parse(process.argv[2]!);
let app = await boot(options);
let locks = app.get(RedisLockService);
let handle: LockHandle;
let leader: ReturnType<RedisLockService['lead']>;

function boot(options: AppOptions) {
  return NestFactory.createApplicationContext(
    RedisLockModule.forRoot({ redis: sourceOf(target), ...options }),
    { logger: false },
  );
}

const commands = {
  /** Replaces the app with a new one, which costs far less than a new process. */
  async reboot(options: AppOptions) {
    await app.close();
    app = await boot(options);
    locks = app.get(RedisLockService);
  },

  async acquire(key: string, options: LockOptions) {
    handle = await locks.acquire(key, options);
    return handle.fence;
  },

  /** Takes a permit of a shared key, which has no fence. Gives whether it got one. */
  async share(key: string, options: LockOptions) {
    const held = await locks.tryAcquire(key, options);
    handle = held ?? handle;
    return held !== null;
  },

  release: () => handle.release(),

  detach: () => handle.detach(60_000),

  /** Gives the fence, or null if the ticket is void. */
  async resume(ticket: string) {
    const held = await locks.resume(ticket);
    handle = held ?? handle;
    return held && held.fence;
  },

  /** Gives the fence of its first term, once that has begun. */
  lead: (key: string) =>
    new Promise<number>((began) => {
      leader = locks.lead(key, async ({ fence, signal }) => {
        began(fence);
        await once(signal, 'abort');
      });
    }),

  stopLeading: () => leader.stop(),

  /** Takes the key, releases it at once, and gives its fence. */
  fenceFrom: (key: string) => locks.withLock(key, ({ fence }) => fence),

  isFree: (key: string) => locks.withLock(key, () => true, { wait: 0, onBusy: () => false }),

  /** Resolves when the last handle learns that it has lost its key. */
  async untilLost() {
    if (!handle.signal.aborted) await once(handle.signal, 'abort');
  },

  inspect: (key: string) => locks.inspect(key),

  async list() {
    const found = [];
    for await (const info of locks.list()) found.push(info);
    return found;
  },

  forceRelease: (key: string) => locks.forceRelease(key),

  /** Stops this process. What follows is the first thing that it does when it is continued. */
  async freezeThenAssertHeld() {
    process.kill(process.pid, 'SIGSTOP');
    handle.assertHeld();
  },

  /** Reads the fences in a file, yields, and writes them back with its own. */
  async appendFences(key: string, file: string, callers: number, rounds: number) {
    const append = async ({ fence }: { fence: number }) => {
      const fences = readFileSync(file, 'utf8');
      await nextTurn();
      writeFileSync(file, `${fences} ${fence}`);
    };
    const caller = async () => {
      for (let round = 0; round < rounds; round++) await locks.withLock(key, append);
    };
    await Promise.all(Array.from({ length: callers }, caller));
  },
};

export type Commands = typeof commands;

process.on('message', ([id, name, ...args]: [number, keyof Commands, ...never[]]) => {
  (commands[name] as (...args: never[]) => Promise<unknown>)(...args).then(
    (result) => process.send!({ id, result }),
    (error: LockError) => process.send!({ id, failure: error.code ?? error.message }),
  );
});
process.once('SIGUSR2', () => void app.close().then(() => process.disconnect()));
console.log('ready');
