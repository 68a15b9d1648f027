import type { Holds } from './hold-log.js';

/** How many holds began while `limit` other holds of the same key were running. */
export function countOverlaps({ key, entered, left }: Holds, limit: number = 1): number {
  const rowsByKey = new Map<number, number[]>();
  key.forEach((id, row) => {
    const rows = rowsByKey.get(id);
    if (rows) rows.push(row);
    else rowsByKey.set(id, [row]);
  });

  let overlaps = 0;
  for (const rows of rowsByKey.values()) {
    if (rows.length <= limit) continue;
    // Within the limit, all but `limit - 1` of the earlier holds have ended before the next begins.
    const entries = sortedAt(entered, rows);
    const exits = sortedAt(left, rows);
    for (let n = limit; n < rows.length; n++) {
      if (entries[n]! < exits[n - limit]!) overlaps += 1;
    }
  }
  return overlaps;
}

export function assertExcluded(label: string, holds: Holds, limit: number = 1): void {
  const overlaps = countOverlaps(holds, limit);
  if (overlaps === 0) return;
  const fault = limit === 1 ? 'overlapped another' : `went past the limit of ${limit}`;
  throw new Error(`${label} did not exclude: ${overlaps} of ${holds.key.length} holds ${fault}`);
}

function sortedAt(column: Float64Array, rows: readonly number[]): Float64Array {
  return new Float64Array(rows.length).map((_, index) => column[rows[index]!]!).sort();
}
