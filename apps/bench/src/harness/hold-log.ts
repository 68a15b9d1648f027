/** One hold of a lock. Times are readings of `now()`. */
export interface Hold {
  /** The key, as a small whole number. */
  key: number;
  asked: number;
  entered: number;
  left: number;
}

/** The holds of one process, a column for each field of `Hold`. */
export type Holds = Record<keyof Hold, Float64Array>;

/** Records holds outside the heap, so that it costs no garbage collection and hides no leak. */
export class HoldLog {
  private columns = toColumns(() => new Float64Array(1024));
  private length = 0;

  add(hold: Hold): void {
    if (this.length === this.columns.key.length) this.reserve(2 * this.length);
    const { key, asked, entered, left } = this.columns;
    const row = this.length++;
    key[row] = hold.key;
    asked[row] = hold.asked;
    entered[row] = hold.entered;
    left[row] = hold.left;
  }

  reserve(capacity: number): void {
    if (capacity <= this.columns.key.length) return;
    this.columns = toColumns((field) => {
      const column = new Float64Array(capacity);
      column.set(this.columns[field]);
      return column;
    });
  }

  /** Empties the log and keeps its capacity. The result is valid until the next `add`. */
  take(): Holds {
    const holds = toColumns((field) => this.columns[field].subarray(0, this.length));
    this.length = 0;
    return holds;
  }
}

export function mergeHolds(parts: readonly Holds[]): Holds {
  const length = parts.reduce((total, part) => total + part.key.length, 0);
  return toColumns((field) => {
    const column = new Float64Array(length);
    let offset = 0;
    for (const part of parts) {
      column.set(part[field], offset);
      offset += part[field].length;
    }
    return column;
  });
}

function toColumns(column: (field: keyof Hold) => Float64Array): Holds {
  return {
    key: column('key'),
    asked: column('asked'),
    entered: column('entered'),
    left: column('left'),
  };
}
