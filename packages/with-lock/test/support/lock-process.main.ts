import { readFileSync, writeFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import type { LockError, LockHandle, LockOptions } from 'nestjs-with-lock';
import { RedisLockModule, RedisLockService } from 'nestjs-with-lock';
import { sourceOf } from './target.js';

const { target, options } = JSON.parse(process.argv[2]!);
const app = await NestFactory.createApplicationContext(
  RedisLockModule.forRoot({ redis: sourceOf(target), ...options }),
  { logger: false },
);
const locks = app.get(RedisLockService);
let handle: LockHandle;

const commands = {
  async acquire(key: string, options: LockOptions) {
    handle = await locks.acquire(key, options);
    return handle.fence;
  },

  release: () => handle.release(),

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

process.on('message', ([name, ...args]: [keyof Commands, ...never[]]) => {
  (commands[name] as (...args: never[]) => Promise<unknown>)(...args).then(
    (result) => process.send!({ result }),
    (error: LockError) => process.send!({ failure: error.code ?? error.message }),
  );
});
process.once('SIGUSR2', () => void app.close().then(() => process.disconnect()));
console.log('ready');
