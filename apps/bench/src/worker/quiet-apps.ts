import { setTimeout as sleep } from 'node:timers/promises';
import type { LockClient } from '../contenders/contender.js';

/** About half of the rests are long enough for the app to fall idle. */
const LONGEST_REST = 90_000;
const CHANCE_OF_CLOSING = 0.25;

interface QuietResult {
  readonly calls: number;
  readonly failedCalls: number;
}

/** Apps that lock now and then. Between calls they fall idle, or close and start anew. */
export class QuietApps {
  private readonly end = new AbortController();
  private readonly result = { calls: 0, failedCalls: 0 };
  private lives: Promise<void>[] = [];

  start(count: number, connect: () => Promise<LockClient>): void {
    this.lives = Array.from({ length: count }, () => this.live(connect));
  }

  async finish(): Promise<QuietResult> {
    this.end.abort();
    await Promise.all(this.lives);
    return this.result;
  }

  private async live(connect: () => Promise<LockClient>): Promise<void> {
    const { signal } = this.end;
    while (!signal.aborted) {
      const client = await connect();
      do {
        const key = `quiet:${process.pid}:${this.result.calls++}`;
        await client.withLock(key, async () => {}).catch(() => this.result.failedCalls++);
        await sleep(Math.random() * LONGEST_REST, undefined, { signal }).catch(() => undefined);
      } while (!signal.aborted && Math.random() > CHANCE_OF_CLOSING);
      await client.close();
    }
  }
}
