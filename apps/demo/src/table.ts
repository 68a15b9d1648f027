import type { Counts, Race } from './races/race.js';

export interface Outcome {
  race: Race;
  without: Counts;
  with: Counts;
}

const HEADINGS = ['race', 'remedy', 'count', 'without', 'with', 'right'];
const TEXT_COLUMNS = 3;

export function formatTable(outcomes: Outcome[]): string {
  const rows = [HEADINGS, ...outcomes.flatMap(rowsOf)];
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]!.length));
  const align = (cell: string, column: number): string =>
    column < TEXT_COLUMNS ? cell.padEnd(widthOf(column)) : cell.padStart(widthOf(column));
  return rows.map((row) => row.map(align).join('  ')).join('\n');
}

function rowsOf({ race, without, with: remedied }: Outcome): string[][] {
  return Object.entries(race.expected).map(([count, right], index) =>
    [
      ...(index === 0 ? [race.name, race.remedy] : ['', '']),
      count,
      without[count],
      remedied[count],
      right,
    ].map(String),
  );
}
