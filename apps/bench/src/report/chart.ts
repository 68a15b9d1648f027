import { CONTENDERS, type Contender } from '../contenders/contenders.js';
import { figure } from './format.js';
import type { Score } from './results.js';

const WIDTH = 720;
const MARGIN = 16;
const TOP = 62;
const ROW = 28;
const BAR = 18;
const VALUE_WIDTH = 76;
const CHARACTER_WIDTH = 7.4;

const COLOURS: Record<Contender['role'], string> = {
  ours: '#e0234e',
  peer: '#7d8ba1',
  reference: '#c9d1dc',
};

/** A bar for each median and a whisker for its spread, on a linear scale from zero. */
export function drawChart(title: string, bars: readonly Score[]): string {
  const labels = bars.map(({ contender }) => CONTENDERS[contender].label);
  const left = 2 * MARGIN + CHARACTER_WIDTH * Math.max(...labels.map(({ length }) => length));
  const highest = Math.max(1, ...bars.map(({ rate }) => rate.highest));
  const x = (rate: number): number =>
    Math.round(left + (rate / highest) * (WIDTH - left - VALUE_WIDTH - MARGIN));
  const height = TOP + ROW * bars.length + MARGIN / 2;

  const rows = bars.flatMap(({ contender, rate }, index) => {
    const { label, role } = CONTENDERS[contender];
    const top = TOP + ROW * index;
    const middle = top + BAR / 2;
    const font = `y="${middle + 4.5}" font-weight="${role === 'ours' ? 'bold' : 'normal'}"`;
    const whisker = `M${x(rate.lowest)} ${middle - 4}v8m0 -4H${x(rate.highest)}m0 -4v8`;
    return [
      `<text x="${x(0) - 10}" ${font} text-anchor="end">${escape(label)}</text>`,
      `<path d="M${x(0)} ${top}H${x(rate.median)}v${BAR}H${x(0)}z" fill="${COLOURS[role]}"/>`,
      `<path d="${whisker}" fill="none" stroke="#1f2328"/>`,
      `<text x="${x(rate.highest) + 8}" ${font}>${figure(rate.median)}</text>`,
    ];
  });

  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>${escape(title)}</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="${MARGIN}" y="26" font-size="15" font-weight="bold">${escape(title)}</text>
<text x="${MARGIN}" y="45" font-size="12" fill="#59636e">Locks a second. The bar is the median; the whisker spans the slowest and the fastest round.</text>
${rows.join('\n')}
</svg>
`;
}

function escape(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
}
