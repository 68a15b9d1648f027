import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { LockClient } from '../contenders/contender.js';
import type { HoldLog, Holds } from '../harness/hold-log.js';
import { Call } from './call.js';
import { liveHeap } from './heap.js';

/** `calls` are spread over `keys`. Once the first on each key holds it, the others come and wait. */
export interface PileUpOrder {
  readonly calls: number;
  readonly keys: number;
  /** How long the pile stands. */
  readonly seconds: number;
  /** Weighing the heap forces collections, which slow what follows. So a pile is for one or the other. */
  readonly purpose: 'time' | 'heap';
}

export interface PileUpResult {
  readonly holds: Holds;
  /** The time to build the pile and to clear it, without the time that it stood. */
  readonly microsecondsEach: number;
  readonly heapBytesEach: number;
  /** Calls that rejected, as one does whose lease was lost. */
  readonly failures: number;
}

export async function runPileUp(
  client: LockClient,
  log: HoldLog,
  { calls, keys, seconds, purpose }: PileUpOrder,
): Promise<PileUpResult> {
  const everyKeyHeld = new Countdown(keys);
  const everyCallAnswered = new Countdown(calls);
  const gate = new Countdown(1);
  let failures = 0;
  const onFailure = (error: unknown): void => {
    if (failures++ === 0) console.error(error);
    everyKeyHeld.tick(); // A call that never got its key must not leave us waiting for it.
    everyCallAnswered.tick();
  };

  // The harness's own objects are made first, so that the heap's growth is the lock's.
  log.reserve(calls);
  const starters = Array.from({ length: calls }, (_, index) => {
    const call = new Call(log);
    const work = (): Promise<void> => {
      everyKeyHeld.tick();
      return call.holdUntil(gate.done);
    };
    return () => client.withLock(call.ask(index % keys, now()), work);
  });
  const start = (call: () => Promise<void>): void => {
    call().then(everyCallAnswered.tick, onFailure);
  };
  const weigh = purpose === 'heap' ? liveHeap : (): number => NaN;
  const heapBefore = weigh();

  const buildingSince = now();
  starters.slice(0, keys).forEach(start);
  await everyKeyHeld.done;
  starters.slice(keys).forEach(start);
  const building = now() - buildingSince;

  const heapGrowth = weigh() - heapBefore;
  await sleep(seconds * 1000);

  const clearingSince = now();
  gate.tick();
  await everyCallAnswered.done;
  const clearing = now() - clearingSince;

  return {
    holds: log.take(),
    microsecondsEach: ((building + clearing) * 1000) / calls,
    // Reading `starters` here keeps it alive through both readings of the heap.
    heapBytesEach: heapGrowth / starters.length,
    failures,
  };
}

class Countdown {
  private finish!: () => void;
  readonly done = new Promise<void>((resolve) => (this.finish = resolve));

  constructor(private remaining: number) {}

  readonly tick = (): void => {
    if (--this.remaining === 0) this.finish();
  };
}
