import { lostUpdates } from '../checks/lost-updates.js';
import { recoveryFrom } from '../checks/progress.js';
import { seconds } from '../clock.js';
import type { Fault, Outcome } from '../history/events.js';
import type { Call, History } from '../history/history.js';
import { type Cell, table } from './markdown.js';
import type { Result } from './result.js';

/** An event counts for the fault in whose time it fell: from its set-up until the next one's. */
export function faultTable({ settings, history, checked }: Result): string {
  const { calls, faults } = history;
  // A holder may work on into the next fault, so it counts where it was told of its loss.
  const timesOf = (matches: (call: Call) => boolean): { at: number }[] =>
    calls
      .filter(matches)
      .map(({ toldAt, ended, calledAt }) => ({ at: toldAt ?? ended?.at ?? calledAt }));
  const endings = (outcome: Outcome): { at: number }[] =>
    timesOf(({ ended }) => ended?.outcome === outcome);
  const toldAt = new Map(calls.map((call) => [call.id, call.toldAt]));
  const columns = Object.entries({
    Done: endings('done'),
    Busy: endings('busy'),
    Unavailable: endings('unavailable'),
    'Lock lost': endings('lost'),
    'Fenced off': timesOf(({ write }) => write !== undefined && !write.fenced),
    'Lost without fence': lostUpdates('unfenced', history, settings).map(({ write }) => ({
      at: toldAt.get(write.call) ?? write.at,
    })),
    Violations: checked.violations,
  }).map(([title, events]) => ({
    title,
    blamed: events.map(
      ({ at }) => faults.findLast(({ plannedAt }) => plannedAt <= at) ?? faults[0]!,
    ),
  }));
  const recoveries = new Map(faults.map((one) => [one, recoveryFrom(one, history, settings)]));

  function row(label: string, matches: (fault: Fault) => boolean): Cell[] {
    const strikes = faults.filter(matches);
    const slowest = Math.max(...strikes.map((fault) => recoveries.get(fault)!));
    return [
      label,
      strikes.length,
      strikes.filter((fault) => holderKeptItsLock(fault, history)).length,
      ...columns.map(({ blamed }) => blamed.filter(matches).length),
      slowest === Infinity ? 'never' : seconds(slowest),
    ];
  }

  const struck = settings.faults.filter((name) => faults.some((fault) => fault.name === name));
  return table(
    ['Fault', 'Strikes', 'Holder kept', ...columns.map(({ title }) => title), 'Recovery'],
    [...struck.map((name) => row(name, (fault) => fault.name === name)), row('all', () => true)],
  );
}

/** Whether the call that the fault was aimed at worked through the strike, and ended well. */
export function holderKeptItsLock({ worker, key, from }: Fault, { calls }: History): boolean {
  return calls.some(
    (call) =>
      call.worker === worker &&
      call.keys.includes(key) &&
      call.ended?.outcome === 'done' &&
      call.entered!.at < from &&
      call.workedAt! > from,
  );
}
