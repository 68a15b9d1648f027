import { now } from '../clock.js';
import type { Counters, PerKey } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import type { Access, Query } from '../worker/protocol.js';

/**
 * What the lock protects: a counter for each key, kept twice. The fenced copy follows the sample's
 * rule: a read claims the row unless a higher fence has, and a write needs that claim to stand.
 */
export class Database {
  private readonly claims = new Map<string, number>();
  private readonly fenced = new Map<string, number>();
  private readonly unfenced = new Map<string, number>();

  constructor(private readonly record: Recorder) {}

  answer(query: Query): Counters {
    return query.type === 'read' ? this.read(query) : this.write(query, query.counters);
  }

  private read(access: Access): Counters {
    const { keys, fences } = access;
    const unfenced = valuesOf(keys, this.unfenced);
    if (this.isOutranked(access)) return { unfenced };
    store(fences, this.claims);
    return { fenced: valuesOf(keys, this.fenced), unfenced };
  }

  /** Gives what it stored. */
  private write(access: Access, { fenced, unfenced }: Counters): Counters {
    const stored = { fenced: this.isOutranked(access) ? undefined : fenced, unfenced };
    store(stored.fenced ?? {}, this.fenced);
    store(stored.unfenced, this.unfenced);
    this.record({ type: 'wrote', call: access.call, at: now(), ...stored });
    return stored;
  }

  private isOutranked({ fences }: Access): boolean {
    return Object.entries(fences).some(([key, fence]) => fence < (this.claims.get(key) ?? 0));
  }
}

function valuesOf(keys: readonly string[], column: Map<string, number>): PerKey {
  return Object.fromEntries(keys.map((key) => [key, column.get(key) ?? 0]));
}

function store(values: PerKey, column: Map<string, number>): void {
  for (const [key, value] of Object.entries(values)) column.set(key, value);
}
