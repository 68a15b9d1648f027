import { now } from '../clock.js';
import type { PerKey } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import type { Query } from '../worker/protocol.js';

/** The copy of the counters that takes every write. It shows what the lock protects by itself. */
export class UnfencedCopy {
  private readonly values = new Map<string, number>();

  constructor(private readonly record: Recorder) {}

  /** Gives the values of the query's keys. */
  answer(query: Query): PerKey {
    if (query.type === 'write') {
      const { call, counters } = query;
      for (const [key, value] of Object.entries(counters.unfenced)) this.values.set(key, value);
      this.record({ type: 'wrote', call, at: now(), ...counters });
    }
    return Object.fromEntries(query.keys.map((key) => [key, this.values.get(key) ?? 0]));
  }
}
