export interface Summary {
  readonly median: number;
  readonly lowest: number;
  readonly highest: number;
}

export function summarize(values: readonly number[]): Summary {
  const sorted = Float64Array.from(values).sort();
  const lowest = percentile(sorted, 0);
  const middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
  return { median, lowest, highest: percentile(sorted, 100) };
}

export function medianOf<Item>(items: readonly Item[], figure: (item: Item) => number): number {
  return summarize(items.map(figure)).median;
}

/** The least of the `sorted` values that `percent` of them do not exceed (the nearest rank). */
export function percentile(sorted: Float64Array, percent: number): number {
  if (sorted.length === 0) throw new RangeError('There are no values to summarize');
  return sorted[Math.max(0, Math.ceil((percent * sorted.length) / 100) - 1)]!;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
