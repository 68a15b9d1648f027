import { now } from '../clock.js';
import type { Stall } from './events.js';
import type { History } from './history.js';
import type { Recorder } from './recorder.js';

/** The process that runs the faults. All traffic to Redis passes through its proxies. */
export const COORDINATOR = 'coordinator';

const INTERVAL = 50;
const NOTEWORTHY = 25;

/**
 * Records when this process was kept from running. CPU time that it used is taken off, so a lock
 * that blocks the event loop earns no excuse by it.
 */
export function recordStalls(name: string, record: Recorder): void {
  let last = { at: now(), cpu: cpuTime() };
  setInterval(() => {
    const current = { at: now(), cpu: cpuTime() };
    const from = last.at + INTERVAL + (current.cpu - last.cpu);
    if (current.at - from > NOTEWORTHY) {
      record({ type: 'stall', process: name, from, until: current.at });
    }
    last = current;
  }, INTERVAL).unref();
}

/** Those that keep a worker's process from hearing Redis. */
export function stallsOf(worker: string, { stalls }: History): Stall[] {
  return stalls.filter(({ process }) => process === worker || process === COORDINATOR);
}

function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}
