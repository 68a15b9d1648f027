import { setTimeout as sleep } from 'node:timers/promises';
import type { Strike } from './strike.js';

export async function kill({ holder }: Strike): Promise<void> {
  await holder.kill();
  await holder.start();
}

export async function freeze({ holder, lasts }: Strike): Promise<void> {
  holder.freeze();
  await sleep(lasts);
  holder.thaw();
}
