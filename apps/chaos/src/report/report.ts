import { callsInCalm } from '../checks/calm.js';
import type { Finding } from '../checks/finding.js';
import { lostUpdates, updatesOf } from '../checks/lost-updates.js';
import { seconds } from '../clock.js';
import { FAULTS } from '../faults/catalog.js';
import type { Counters } from '../history/events.js';
import type { Call } from '../history/history.js';
import { CATALOG, LEADER, POOL } from '../settings.js';
import { faultTable, holderKeptItsLock } from './fault-table.js';
import { type Cell, count, table } from './markdown.js';
import { type Result, spanOf, titleOf, TOPOLOGY_TITLES } from './result.js';

const MOST_EXAMPLES = 5;

/** The whole result, as Markdown. */
export function report(result: Result): string {
  const { settings, history, checked } = result;
  const { faults } = history;
  const { from } = spanOf(history);

  function list(title: string, findings: Finding[]): string[] {
    if (findings.length === 0) return [];
    const more = findings.length - MOST_EXAMPLES;
    const lines = findings
      .slice(0, MOST_EXAMPLES)
      .map(({ at, text }) => `- At ${seconds(at - from)}: ${text}.`);
    return [
      `${title}:`,
      [...lines, ...(more > 0 ? [`- And ${count(more)} more.`] : [])].join('\n'),
    ];
  }

  const mishaps = faults.flatMap(({ name, from: at, mishap }) =>
    mishap === undefined ? [] : [{ at, text: `${name}, ${JSON.stringify(mishap)}` }],
  );
  return [
    `${titleOf(settings)}.`,
    summary(result),
    faultTable(result),
    updateTable(result),
    coverageTable(result),
    table(
      ['Check', 'Violations'],
      checked.checks.map(({ title, violations }) => [title, violations.length]),
    ),
    ...list('Faults that did not go as planned', mishaps),
    ...checked.checks.flatMap(({ title, violations }) => list(`Against "${title}"`, violations)),
    checked.violations.length === 0 ? 'Passed.' : 'Failed.',
  ].join('\n\n');
}

/** The run's row for the table in docs/chaos.md. */
function summary({ settings, history, checked }: Result): string {
  const { from, until } = spanOf(history);
  const losses = history.faults.filter(({ name }) => FAULTS[name].loses);
  const kept = losses.filter((fault) => holderKeptItsLock(fault, history));
  const row = {
    Run: `${TOPOLOGY_TITLES[settings.topology]}, ${settings.ttl / 1_000} s leases`,
    Minutes: ((until - from) / 60_000).toFixed(1),
    Calls: history.calls.length,
    Faults: history.faults.length,
    Violations: checked.violations.length,
    'Kept through data loss': `${kept.length} of ${losses.length}`,
    'Lost with fence': lostUpdates('fenced', history, settings).length,
    'Lost without': lostUpdates('unfenced', history, settings).length,
  };
  return table(Object.keys(row), [Object.values(row)]);
}

/** A check proves nothing about what never happened, so this shows what did. */
function coverageTable({ settings, history }: Result): string {
  const holders = (matches: (call: Call) => boolean): number =>
    history.calls.filter((call) => call.entered && matches(call)).length;
  const counts = {
    'holders with a long ttl': holders(({ ttl = 0 }) => ttl > settings.ttl),
    'holders in a transaction': holders(({ inTransaction }) => inTransaction === true),
    'writes refused by PostgreSQL': history.writes.filter(({ fenced }) => !fenced).length,
    'calls while nothing was wrong': callsInCalm(history, settings).length,
    'evicted locks': history.evictions.length,
    ...(settings.sharing && {
      'holders under a limit': holders(({ keys }) => keys.includes(POOL.key)),
      readers: holders(({ mode }) => mode === 'shared'),
      writers: holders(({ keys, mode }) => keys.includes(CATALOG) && mode === undefined),
      'terms as leader': holders(({ keys }) => keys.includes(LEADER)),
      'tickets resumed': holders(({ ticket }) => ticket !== undefined),
      'ticks run': history.ticks.filter(({ was }) => was === 'ran').length,
      'ticks logged as skipped': history.ticks.filter(({ was }) => was === 'skipped').length,
    }),
  };
  return table(['Seen', 'Count'], Object.entries(counts));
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
      row(settings.plainPg ? 'in PostgreSQL, on plain pg' : 'with the fence', 'fenced'),
    ],
  );
}
