import { lostUpdates } from '../checks/lost-updates.js';
import { recoveryFrom } from '../checks/progress.js';
import { seconds } from '../clock.js';
import type { Fault, Outcome } from '../history/events.js';
import { type Cell, table } from './markdown.js';
import type { Result } from './result.js';

/** Each event counts for the latest fault that struck before it, and early ones for the first. */
export function faultTable({ settings, history, verdict }: Result): string {
  const { calls, writes, faults } = history;
  const endings = (outcome: Outcome): { at: number }[] =>
    calls.flatMap(({ ended }) => (ended?.outcome === outcome ? [ended] : []));
  const columns = Object.entries({
    Done: endings('done'),
    Busy: endings('busy'),
    Unavailable: endings('unavailable'),
    Lost: endings('lost'),
    'Fenced off': writes.filter(({ fenced }) => !fenced),
    'Lost unfenced': lostUpdates('unfenced', history, settings).map(({ write }) => write),
    Uncovered: verdict.uncovered,
    Violations: verdict.violations,
  }).map(([title, events]) => ({
    title,
    blamed: events.map(({ at }) => faults.findLast(({ from }) => from <= at) ?? faults[0]!),
  }));
  const recoveries = new Map(faults.map((one) => [one, recoveryFrom(one, history, settings)]));

  function row(label: string, matches: (fault: Fault) => boolean): Cell[] {
    const strikes = faults.filter(matches);
    const slowest = Math.max(...strikes.map((fault) => recoveries.get(fault)!));
    return [
      label,
      strikes.length,
      ...columns.map(({ blamed }) => blamed.filter(matches).length),
      slowest === Infinity ? 'never' : seconds(slowest),
    ];
  }

  const struck = settings.faults.filter((name) => faults.some((fault) => fault.name === name));
  return table(
    ['Fault', 'Strikes', ...columns.map(({ title }) => title), 'Recovery'],
    [...struck.map((name) => row(name, (fault) => fault.name === name)), row('all', () => true)],
  );
}
