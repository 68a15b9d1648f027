import type { Span } from '../clock.js';
import { holdsOf } from '../history/holds.js';
import { allKeys } from '../settings.js';
import * as marks from './marks.js';
import { type Result, spanOf, titleOf } from './result.js';
import { box, element, MUTED, text } from './svg.js';

const WIDTH = 1_040;
const LEFT = 96;
const PLOT_WIDTH = WIDTH - LEFT - 84;
const HEADER_HEIGHT = 72;
const LABEL_HEIGHT = 22;
const ROW_HEIGHT = 26;
const AXIS_HEIGHT = 34;
const THINNEST = 0.6;
const STRIP_TIME = 20_000;
const TICK_TIME = 2_000;
const MOST_STRIPS = 4;

interface Drawn extends Span {
  readonly mark: marks.Mark;
}

/** Holders and faults, in strips of 20 s. Of a long run it shows the part with the first finding. */
export function timeline(result: Result): string {
  const { settings, history, checked } = result;
  const run = spanOf(history);
  // A last strip would be nearly empty if it began while the work was winding down.
  const total = Math.ceil(((history.faults.at(-1)?.until ?? run.until) - run.from) / STRIP_TIME);
  const shown = Math.min(total, MOST_STRIPS);
  const focus = checked.violations[0]?.at ?? run.from;
  const wanted = Math.floor((focus - run.from) / STRIP_TIME) - (MOST_STRIPS - 1);
  const first = Math.max(0, Math.min(wanted, total - shown));

  const rows = allKeys(settings).map((key) => rowOf(key, result));
  const stripHeight = LABEL_HEIGHT + rows.length * ROW_HEIGHT + AXIS_HEIGHT;
  const height = HEADER_HEIGHT + shown * stripHeight;
  const strips = Array.from({ length: shown }, (_, index) => {
    const content = strip(result, rows, run.from, (first + index) * STRIP_TIME).join('\n');
    const transform = `translate(0 ${HEADER_HEIGHT + index * stripHeight})`;
    return element('g', { transform }, content);
  });
  const content = [
    box(0, 0, WIDTH, height, { fill: '#fff' }),
    text(16, 26, titleOf(settings), { 'font-size': 15, 'font-weight': 'bold' }),
    ...marks.legend(16, 42),
    ...strips,
  ];
  const canvas = { xmlns: 'http://www.w3.org/2000/svg', viewBox: `0 0 ${WIDTH} ${height}` };
  const font = { 'font-family': 'sans-serif', 'font-size': 11 };
  return `${element('svg', { ...canvas, ...font }, content.join('\n'))}\n`;
}

function rowOf(key: string, { history, checked }: Result): Drawn[] {
  const row: Drawn[] = holdsOf(key, history).map(({ from, until, call }) => ({
    from,
    until,
    mark: marks.holder(call.worker),
  }));
  for (const { keys, entered, validUntil, toldAt, write } of history.calls) {
    if (!keys.includes(key) || !entered || !write) continue;
    const until = write.at;
    if (toldAt !== undefined) {
      row.push({ from: validUntil ?? entered.at, until, mark: marks.staleWork });
    }
    if (!write.fenced) row.push({ from: until, until, mark: marks.refusedWrite });
  }
  for (const { overlap } of checked.violations) {
    if (overlap?.key === key) row.push({ ...overlap, mark: marks.overlap });
  }
  return row;
}

function strip(result: Result, rows: Drawn[][], origin: number, offset: number): string[] {
  const start = origin + offset;
  const xOf = (at: number): number =>
    LEFT + PLOT_WIDTH * Math.min(1, Math.max(0, (at - start) / STRIP_TIME));
  const widthOf = ({ from, until }: Span): number => Math.max(THINNEST, xOf(until) - xOf(from));
  const isVisible = ({ from, until }: Span): boolean => until >= start && from < start + STRIP_TIME;
  const bottom = LABEL_HEIGHT + rows.length * ROW_HEIGHT;

  const faults = result.history.faults.filter(isVisible).map((fault) => {
    const x = xOf(fault.from);
    const label = fault.from < start ? '' : text(x + 3, 13, fault.name);
    return marks.faultBand(x, 0, Math.max(3, widthOf(fault)), bottom) + label;
  });
  const keys = rows.flatMap((row, index) => {
    const y = LABEL_HEIGHT + index * ROW_HEIGHT;
    return [
      text(16, y + 11, allKeys(result.settings)[index]!),
      ...row.filter(isVisible).map((one) => one.mark(xOf(one.from), y, widthOf(one))),
    ];
  });
  const ticks = Array.from({ length: STRIP_TIME / TICK_TIME + 1 }, (_, index) => {
    const label = `${(offset + index * TICK_TIME) / 1_000} s`;
    const look = { fill: MUTED, 'text-anchor': 'middle' };
    return text(xOf(start + index * TICK_TIME), bottom + 14, label, look);
  });
  return [...faults, ...keys, box(LEFT, bottom, PLOT_WIDTH, 0.5, { fill: MUTED }), ...ticks];
}
