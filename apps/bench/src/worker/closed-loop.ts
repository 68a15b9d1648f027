import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import type { LockClient } from '../contenders/contender.js';
import type { HoldLog, Holds } from '../harness/hold-log.js';
import { Call, type WorkKind } from './call.js';
import { keyPicker, type KeyPattern } from './key-pickers.js';

/** Callers that each ask for their next lock as soon as the last is released. */
export interface Load {
  readonly processes: number;
  /** In each process. */
  readonly callers: number;
  readonly keys: KeyPattern;
  readonly work: WorkKind;
  /** Each call takes one of `LIMIT` permits, and not the whole key. */
  readonly hasLimit?: true;
}

export interface ClosedLoopOrder {
  readonly load: Load;
  readonly processIndex: number;
  /** The callers join one by one over the `leadIn` before `startAt`. */
  readonly leadIn: number;
  readonly startAt: number;
  readonly seconds: number;
}

/** A caller that is waiting when the time is up waits on, so that starvation shows in the log. */
export async function runClosedLoop(
  client: LockClient,
  log: HoldLog,
  { load, processIndex, leadIn, startAt, seconds }: ClosedLoopOrder,
): Promise<Holds> {
  const endAt = startAt + seconds * 1000;
  const take = load.hasLimit ? client.withPermit! : client.withLock;

  async function runCaller(index: number): Promise<void> {
    const call = new Call(log);
    const nextKey = keyPicker(load.keys, processIndex * load.callers + index);
    const work = call.work(load.work);
    const place = (index + processIndex / load.processes) / load.callers;
    await sleep(Math.max(0, startAt - leadIn * (1 - place) - now()));
    let time = now();
    do {
      await take(call.ask(nextKey(), time), work);
      time = now();
    } while (time < endAt);
  }

  await Promise.all(Array.from({ length: load.callers }, (_, index) => runCaller(index)));
  return log.take();
}
