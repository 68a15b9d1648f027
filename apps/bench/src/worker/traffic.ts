import { now } from '../clock.js';
import type { LockClient } from '../contenders/contender.js';
import type { HoldLog, Holds } from '../harness/hold-log.js';
import { Call } from './call.js';
import { Countdown } from './countdown.js';

export interface TrafficOrder {
  /** Each process has keys of its own. */
  readonly processIndex: number;
  readonly callsASecond: number;
}

export interface TrafficResult {
  readonly holds: Holds;
  /** When each call on a free key was made, and when it was served. */
  readonly served: readonly (readonly [asked: number, entered: number])[];
  readonly failedCalls: number;
  readonly lostLocks: number;
}

const KEYS_OF_A_PROCESS = 1_000_000;

/** Each app holds one lock throughout, and makes its share of the calls on free keys. */
export class Traffic {
  private readonly end = new Countdown(1);
  private readonly calls: Promise<void>[] = [];
  private readonly failures = { failedCalls: 0, lostLocks: 0 };
  private readonly served: [number, number][] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly log: HoldLog) {}

  async start(clients: readonly LockClient[], order: TrafficOrder): Promise<void> {
    const firstKey = order.processIndex * KEYS_OF_A_PROCESS;
    const allHeld = new Countdown(clients.length);
    for (const [index, client] of clients.entries()) {
      this.call(client.withLock, firstKey + index, 'lostLocks', (call) => {
        allHeld.tick();
        return call.holdUntil(this.end.done);
      });
    }
    await allHeld.done;
    // A holder that is passed over would overlap with this waiter.
    this.call(clients.at(-1)!.withLockEventually!, firstKey, 'failedCalls');
    this.timer = setInterval(() => {
      const [{ length }, askedAt] = [this.calls, now()];
      this.call(
        clients[length % clients.length]!.withLock,
        firstKey + length,
        'failedCalls',
        (call) => {
          this.served.push([askedAt, now()]);
          return call.holdUntil(Promise.resolve());
        },
      );
    }, 1000 / order.callsASecond);
  }

  async finish(): Promise<TrafficResult> {
    clearInterval(this.timer);
    this.end.tick();
    await Promise.all(this.calls);
    return { holds: this.log.take(), served: this.served, ...this.failures };
  }

  private call(
    take: LockClient['withLock'],
    key: number,
    onFailure: keyof typeof this.failures,
    work = (call: Call) => call.holdUntil(Promise.resolve()),
  ): void {
    const call = new Call(this.log);
    const outcome = take(call.ask(key, now()), () => work(call));
    this.calls.push(
      outcome.catch(() => {
        this.failures[onFailure]++;
      }),
    );
  }
}
