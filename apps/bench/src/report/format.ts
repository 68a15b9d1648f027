import type { Setting } from '../contenders/contender.js';
import type { Summary } from '../harness/statistics.js';

/** A header row, then the body. */
export type Table = readonly (readonly string[])[];

/** Three significant digits, or all of the whole ones. */
export function figure(value: number): string {
  const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : {};
  return value.toLocaleString('en-US', { maximumFractionDigits: 0, ...digits });
}

export function percent(share: number): string {
  return `${figure(share * 100)}%`;
}

export function spread({ lowest, highest }: Summary): string {
  return `${figure(lowest)} to ${figure(highest)}`;
}

export function describeSetting({ retryInterval, autoPipelining }: Setting): string {
  const parts = [];
  if (retryInterval !== undefined) parts.push(`retry ${retryInterval} ms`);
  if (autoPipelining !== undefined) parts.push(autoPipelining ? 'pipelined' : 'not pipelined');
  return parts.join(', ') || 'defaults';
}

/** A Markdown table that is aligned for the terminal too. Columns of figures go to the right. */
export function markdownTable([header = [], ...body]: Table): string {
  const columns = header.map((title, index) => {
    const cells = body.map((row) => row[index] ?? '');
    const width = Math.max(3, title.length, ...cells.map((cell) => cell.length));
    return { width, isFigure: cells.every((cell) => /^-?\d[^a-z]*( to [^a-z]+)?$|^$/.test(cell)) };
  });
  const rule = columns.map(({ width, isFigure }) => (isFigure ? ':' : '').padStart(width, '-'));
  const line = (row: readonly string[]): string => {
    const cells = columns.map(({ width, isFigure }, index) =>
      isFigure ? (row[index] ?? '').padStart(width) : (row[index] ?? '').padEnd(width),
    );
    return `| ${cells.join(' | ')} |`;
  };
  return [header, rule, ...body].map(line).join('\n');
}
