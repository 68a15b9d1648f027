import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { LockClient, Work } from '../contenders/contender.js';
import type { HoldLog, Holds } from '../harness/hold-log.js';
import { Call } from './call.js';
import { Countdown } from './countdown.js';

/** Apps that all asked at once would ask again in step, and Redis would serve them together. */
const LEAD_IN = 500;

/** Calls that hold one key or wait for it, for as long as the harness watches Redis. */
export class StandingCalls {
  private readonly end = new Countdown(1);
  private readonly calls: Promise<void>[] = [];

  constructor(private readonly log: HoldLog) {}

  /** Resolves once the key is held. It stays held until `finish`. */
  hold(client: LockClient): Promise<void> {
    return new Promise((resolve) => {
      this.start(client, (call) => () => {
        resolve();
        return call.holdUntil(this.end.done);
      });
    });
  }

  /** Each app asks for the key, and has empty work for when it gets it. */
  async queue(clients: readonly LockClient[]): Promise<void> {
    await Promise.all(
      clients.map(async (client, index) => {
        await sleep((LEAD_IN * index) / clients.length);
        this.start(client, (call) => call.work('empty'));
      }),
    );
  }

  /** Releases the key, and resolves once every call has ended. Rejects if one has failed. */
  async finish(): Promise<Holds> {
    this.end.tick();
    await Promise.all(this.calls);
    return this.log.take();
  }

  private start(client: LockClient, workOf: (call: Call) => Work): void {
    const call = new Call(this.log);
    const outcome = client.withLockEventually!(call.ask(0, now()), workOf(call));
    outcome.catch(() => undefined); // `finish` reports it.
    this.calls.push(outcome);
  }
}
