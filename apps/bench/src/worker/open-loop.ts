import { now } from '../clock.js';
import type { LockClient } from '../contenders/contender.js';
import type { HoldLog, Holds } from '../harness/hold-log.js';
import { percentile } from '../harness/statistics.js';
import { Call } from './call.js';
import { seededRandom } from './key-pickers.js';

export interface OpenLoopOrder {
  readonly rate: number;
  readonly users: number;
  readonly seconds: number;
}

export interface OpenLoopResult {
  readonly holds: Holds;
  readonly p50: number;
  readonly p99: number;
  readonly heapBefore: number;
  readonly heapAfter: number;
  /** The process's CPU time, as a share of one core. */
  readonly cpuShare: number;
}

/**
 * Makes calls on a schedule, however the earlier ones fare. A latency runs from when the call was
 * due until its release, so a stall is charged to every call that it delays.
 */
export async function runOpenLoop(
  client: LockClient,
  log: HoldLog,
  { rate, users, seconds }: OpenLoopOrder,
): Promise<OpenLoopResult> {
  const total = Math.ceil(rate * seconds);
  const latencies = new Float64Array(total);
  const random = seededRandom(0);
  log.reserve(total);
  let made = 0;
  let answered = 0;

  const heapBefore = liveHeap();
  const cpuBefore = process.cpuUsage();
  const startAt = now();
  const dueAt = (index: number): number => startAt + (index * 1000) / rate;

  await new Promise<void>((resolve, reject) => {
    const makeCall = (due: number): void => {
      const call = new Call(log);
      const onAnswer = (): void => {
        latencies[answered++] = now() - due;
        if (answered === total) resolve();
      };
      const userId = call.ask(Math.floor(random() * users), due);
      client.withLock(userId, call.work('empty')).then(onAnswer, reject);
    };
    const ticker = setInterval(() => {
      const time = now();
      while (made < total && dueAt(made) <= time) makeCall(dueAt(made++));
      if (made === total) clearInterval(ticker);
    }, 1);
  });

  const elapsed = now() - startAt;
  const cpu = process.cpuUsage(cpuBefore);
  const heapAfter = liveHeap();
  latencies.sort();
  return {
    holds: log.take(),
    p50: percentile(latencies, 50),
    p99: percentile(latencies, 99),
    heapBefore,
    heapAfter,
    cpuShare: (cpu.user + cpu.system) / 1000 / elapsed,
  };
}

/** Bytes of live objects. Workers run with --expose-gc. */
function liveHeap(): number {
  gc!();
  return process.memoryUsage().heapUsed;
}
