import { box, element, INK, MUTED, round, text } from './svg.js';

export const BAR_HEIGHT = 14;

// Told apart with any kind of colour vision, and none is the red of a violation.
const WORKER_COLOURS = ['#0072b2', '#56b4e9', '#009e73', '#e69f00', '#cc79a7'];

/** Draws something on a key's row. */
export type Mark = (x: number, y: number, width: number) => string;

export function holder(worker: number): Mark {
  return (x, y, width) => box(x, y, width, BAR_HEIGHT, { fill: WORKER_COLOURS[worker]! });
}

export const staleWork: Mark = (x, y, width) =>
  box(x, y + BAR_HEIGHT + 2, width, 2, { fill: MUTED });

export const refusedWrite: Mark = (x, y, width) => {
  const d = `M${round(x + width - 4)} ${y + BAR_HEIGHT - 1}l8 8m0-8l-8 8`;
  return element('path', { d, stroke: INK, 'stroke-width': 2 });
};

export const overlap: Mark = (x, y, width) =>
  box(x - 1, y - 3, width + 2, BAR_HEIGHT + 6, {
    fill: 'none',
    stroke: '#d1242f',
    'stroke-width': 2,
  });

export function faultBand(x: number, y: number, width: number, height: number): string {
  return box(x, y, width, height, { fill: '#fff1c2' });
}

export function legend(left: number, y: number): string[] {
  const entries: [label: string, mark: Mark][] = [
    ...WORKER_COLOURS.map((_, worker): [string, Mark] => [`w${worker}`, holder(worker)]),
    ['fault', (x, top, width) => faultBand(x, top, width, BAR_HEIGHT)],
    ['works on after a loss', (x, top, width) => staleWork(x, top - 10, width)],
    ['write fenced off', (x, top, width) => refusedWrite(x, top - 10, width - 4)],
    ['too many holders', overlap],
  ];
  let next = left;
  return entries.map(([label, mark]) => {
    const x = next;
    next += 36 + 6.4 * label.length;
    return mark(x, y, 14) + text(x + 20, y + 11, label);
  });
}
