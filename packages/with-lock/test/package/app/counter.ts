import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { currentLock, WithLock } from 'nestjs-with-lock';

/** Reads, waits and writes, so that calls side by side lose updates unless they are locked. */
@Injectable()
export class Counter {
  constructor(private readonly counts: Map<string, number>) {}

  @WithLock('counter:<name>')
  async increment(name: string): Promise<{ count: number; keys: readonly string[] }> {
    const count = (this.counts.get(name) ?? 0) + 1;
    await sleep(2);
    this.counts.set(name, count);
    return { count, keys: currentLock().keys };
  }
}
