export type Cell = string | number;

export function count(value: number): string {
  return value.toLocaleString('en-US');
}

/** Padded, so that it reads well in a terminal too. All columns but the first are to the right. */
export function table(header: string[], body: Cell[][]): string {
  const rows = [header, ...body].map((row) =>
    row.map((cell) => (typeof cell === 'number' ? count(cell) : cell)),
  );
  const widths = header.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const rule = widths.map((width, column) => (column === 0 ? '-' : ':').padStart(width, '-'));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0]!) : cell.padStart(widths[column]!);
  return rows
    .toSpliced(1, 0, rule)
    .map((row) => `| ${row.map(pad).join(' | ')} |`)
    .join('\n');
}
