import { parseCommandLine } from '../src/command-line.js';
import type { HistoryEvent, Outcome } from '../src/history/events.js';
import { assemble } from '../src/history/history.js';
import type { Settings } from '../src/settings.js';

export const KEY = 'account:a';

/** A 2,000 ms lease, a 1,000 ms redisTimeout, and one key. */
export const settings: Settings = { ...(parseCommandLine([]) as Settings), keys: [KEY] };

interface Sketch {
  worker?: number;
  wait?: number;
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

/** The events of one call on KEY, by the process `w<worker>`. */
export function call(id: string, sketch: Sketch): HistoryEvent[] {
  const { worker = 0, wait = 0, holds, fence, toldAt, wrote, refused, outcome = 'done' } = sketch;
  const [from = 0, until = 0] = holds ?? [];
  const { calledAt = from, endedAt = until } = sketch;
  const events: HistoryEvent[] = [
    { type: 'called', call: id, at: calledAt, worker, process: `w${worker}`, keys: [KEY], wait },
  ];
  if (holds) {
    events.push(
      { type: 'entered', call: id, at: from, fences: fence === undefined ? {} : { [KEY]: fence } },
      { type: 'valid', call: id, at: until },
      { type: 'worked', call: id, at: until },
    );
  }
  if (toldAt !== undefined) events.push({ type: 'told', call: id, at: toldAt });
  if (wrote !== undefined) {
    const unfenced = { [KEY]: wrote };
    const fenced = refused ? undefined : unfenced;
    events.push({ type: 'wrote', call: id, at: until, unfenced, fenced });
  }
  if (outcome) events.push({ type: 'ended', call: id, at: endedAt, outcome });
  return events;
}

export function historyOf(...events: (HistoryEvent | HistoryEvent[])[]) {
  return assemble(events.flat());
}
