import type { Holds } from './hold-log.js';

/** How many holds began while another hold of the same key was running. */
export function countOverlaps({ key, entered, left }: Holds): number {
  const rowsByKey = new Map<number, number[]>();
  key.forEach((id, row) => {
    const rows = rowsByKey.get(id);
    if (rows) rows.push(row);
    else rowsByKey.set(id, [row]);
  });

  let overlaps = 0;
  for (const rows of rowsByKey.values()) {
    if (rows.length === 1) continue;
    // With one holder at a time, n holds have ended before the (n + 1)th begins.
    const entries = sortedAt(entered, rows);
    const exits = sortedAt(left, rows);
    for (let n = 1; n < rows.length; n++) {
      if (entries[n]! < exits[n - 1]!) overlaps += 1;
    }
  }
  return overlaps;
}

export function assertExcluded(label: string, holds: Holds): void {
  const overlaps = countOverlaps(holds);
  if (overlaps > 0) {
    throw new Error(
      `${label} did not exclude: ${overlaps} of ${holds.key.length} holds overlapped another`,
    );
  }
}

function sortedAt(column: Float64Array, rows: readonly number[]): Float64Array {
  return new Float64Array(rows.length).map((_, index) => column[rows[index]!]!).sort();
}
