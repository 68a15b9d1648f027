import type { Check } from '../src/checks/finding.js';
import { parseCommandLine } from '../src/command-line.js';
import type { Fault, HistoryEvent, Manner, Outcome } from '../src/history/events.js';
import { assemble } from '../src/history/history.js';
import type { Settings } from '../src/settings.js';

export const KEY = 'account:a';

/** A 2,000 ms lease, a 1,000 ms redisTimeout, and one key. */
export const settings: Settings = {
  ...(parseCommandLine(['--ttl', '2000']) as Settings),
  keys: [KEY],
  sharing: false,
};

interface Sketch extends Manner {
  key?: string;
  worker?: number;
  wait?: number;
  inTransaction?: boolean;
  calledAt?: number;
  /** When it entered, and when it was last valid. */
  holds?: [from: number, until: number];
  fence?: number;
  toldAt?: number;
  /** The value that it wrote. */
  wrote?: number;
  refused?: boolean;
  /** Null for a call that never ended. */
  outcome?: Outcome | null;
  endedAt?: number;
}

/** The events of one call, by the process `w<worker>`. */
export function call(id: string, sketch: Sketch): HistoryEvent[] {
  const { worker = 0, wait = 0, holds, fence, toldAt, wrote, refused, outcome = 'done' } = sketch;
  const [from = 0, until = 0] = holds ?? [];
  const { calledAt = from, endedAt = until, key = KEY, limit, weight, mode, ticket } = sketch;
  const events: HistoryEvent[] = [
    {
      type: 'called',
      call: id,
      at: calledAt,
      worker,
      process: `w${worker}`,
      keys: [key],
      wait,
      limit,
      weight,
      mode,
      ticket,
      inTransaction: sketch.inTransaction,
    },
  ];
  if (holds) {
    events.push(
      { type: 'entered', call: id, at: from, fences: fence === undefined ? {} : { [key]: fence } },
      { type: 'valid', call: id, at: until },
      { type: 'worked', call: id, at: until },
    );
  }
  if (toldAt !== undefined) events.push({ type: 'told', call: id, at: toldAt });
  if (wrote !== undefined) {
    const unfenced = { [key]: wrote };
    const fenced = refused ? undefined : unfenced;
    events.push({ type: 'wrote', call: id, at: until, unfenced, fenced });
  }
  if (outcome) events.push({ type: 'ended', call: id, at: endedAt, outcome });
  return events;
}

export function historyOf(...events: (HistoryEvent | HistoryEvent[])[]) {
  return assemble(events.flat());
}

/** It is set up from `plannedAt`, and strikes 100 ms later. */
export function faultOf(name: Fault['name'], plannedAt: number, until: number): Fault {
  return { type: 'fault', name, worker: 0, key: KEY, plannedAt, from: plannedAt + 100, until };
}

export function findingsOf(check: Check, changes: Partial<Settings> = {}) {
  return async (...events: Parameters<typeof historyOf>) =>
    check(await historyOf(...events), { ...settings, ...changes }).map(({ text }) => text);
}
