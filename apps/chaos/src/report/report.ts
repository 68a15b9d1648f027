import type { Finding } from '../checks/finding.js';
import { lostUpdates, updatesOf } from '../checks/lost-updates.js';
import { seconds } from '../clock.js';
import type { Counters } from '../history/events.js';
import { faultTable } from './fault-table.js';
import { type Cell, count, table } from './markdown.js';
import { type Result, spanOf, titleOf } from './result.js';

const MOST_EXAMPLES = 5;

/** The whole result, as Markdown. */
export function report(result: Result): string {
  const { settings, history, verdict } = result;
  const { calls, faults } = history;
  const { from, until } = spanOf(history);

  function list(title: string, findings: Finding[]): string[] {
    if (findings.length === 0) return [];
    const more = findings.length - MOST_EXAMPLES;
    const lines = findings
      .slice(0, MOST_EXAMPLES)
      .map(
        ({ at, text, uncovered }) =>
          `- At ${seconds(at - from)}: ${text}${uncovered ? ` (${uncovered})` : ''}.`,
      );
    return [
      `${title}:`,
      [...lines, ...(more > 0 ? [`- And ${count(more)} more.`] : [])].join('\n'),
    ];
  }

  const mishaps = faults.flatMap(({ name, from: at, mishap }) =>
    mishap === undefined ? [] : [{ at, text: `${name}, ${JSON.stringify(mishap)}` }],
  );
  const size = `${count(calls.length)} calls and ${count(faults.length)} faults`;
  return [
    `${titleOf(settings)}: ${size} in ${seconds(until - from)}.`,
    faultTable(result),
    updateTable(result),
    table(
      ['Check', 'Violations', 'Uncovered'],
      verdict.checks.map(({ title, violations, uncovered }) => [
        title,
        violations.length,
        uncovered.length,
      ]),
    ),
    ...list('Faults that did not go as planned', mishaps),
    ...list(uncoveredTitle(verdict.uncovered), verdict.uncovered),
    ...verdict.checks.flatMap(({ title, violations }) => list(`Against "${title}"`, violations)),
    verdict.violations.length === 0 ? 'Passed.' : 'Failed.',
  ].join('\n\n');
}

function uncoveredTitle(findings: Finding[]): string {
  const refused = findings.filter(({ uncovered }) => uncovered === 'write refused').length;
  return (
    `Uncovered, beside a replaced primary: ${count(findings.length)}. The fence refused the ` +
    `stale write in ${count(refused)}, and there was none in ${count(findings.length - refused)}`
  );
}

function updateTable({ settings, history }: Result): string {
  function row(label: string, copy: keyof Counters): Cell[] {
    const acknowledged = settings.keys.flatMap((key) => updatesOf(copy, key, history)).length;
    const lost = lostUpdates(copy, history, settings).length;
    return [label, acknowledged, lost, `${((100 * lost) / (acknowledged || 1)).toFixed(1)}%`];
  }
  return table(
    ['Updates', 'Acknowledged', 'Lost', 'Share'],
    [
      row('without the fence', 'unfenced'),
      ...(settings.lock === 'ours' ? [row('with the fence', 'fenced')] : []),
    ],
  );
}
