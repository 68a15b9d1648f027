import { shared, type Span } from '../clock.js';
import { FAULTS } from '../faults/catalog.js';
import type { TickEvent } from '../history/events.js';
import type { History } from '../history/history.js';
import { JOB, WORKER_COUNT } from '../settings.js';
import type { Finding } from './finding.js';

/** How long a worker may have had a tick without having run it or logged it: its `wait`, and a last try. */
const LONGEST_UNDECIDED = 18_000;

export function noTickRunsTwice(history: History): Finding[] {
  const firstRuns = new Map<number, TickEvent>();
  return runsIn(history).flatMap((run) => {
    const first = firstRuns.get(run.tick) ?? run;
    firstRuns.set(run.tick, first);
    if (first === run || mayBeForgotten(first, run, history)) return [];
    const text = `${first.process} and ${run.process} both ran the tick of ${nameOf(run.tick)}`;
    return [{ at: run.at, text }];
  });
}

/** Each tick between the first run and the last has a run, a line in a log, or a fault that explains it. */
export function noTickIsMissedInSilence(history: History): Finding[] {
  const runs = runsIn(history).toSorted((a, b) => a.tick - b.tick);
  const [first, last] = [runs[0], runs.at(-1)];
  if (!first || !last) return [];
  const known = new Set(history.ticks.map(({ tick }) => tick));
  const findings: Finding[] = [];
  for (let tick = first.tick; tick < last.tick; tick += JOB.period) {
    const at = first.dueAt + tick - first.tick;
    if (known.has(tick) || mayHaveDiedWith(at, history) || allStoodStill(at, history)) continue;
    findings.push({ at, text: `the tick of ${nameOf(tick)} did not run, and no log says so` });
  }
  return findings;
}

function runsIn({ ticks }: History): TickEvent[] {
  return ticks.filter(({ was }) => was === 'ran').toSorted((a, b) => a.at - b.at);
}

/** Redis was flushed in between. Or it lost data while the first runner, who would restore the tick's key, was gone. */
function mayBeForgotten(first: TickEvent, second: TickEvent, history: History): boolean {
  const between = { from: first.dueAt, until: second.at };
  const isBetween = (span: Span): boolean => shared(span, between) > 0;
  if (history.deletions.some((deletion) => deletion.by === 'flush' && isBetween(deletion)))
    return true;
  const hasExited = history.exits.some(
    ({ process, at }) => process === first.process && at < second.at,
  );
  return history.faults.some(
    (fault) =>
      FAULTS[fault.name].loses && isBetween(fault) && (hasExited || fault.worker === first.worker),
  );
}

/**
 * A killed worker may have got the tick and not yet begun it. That takes it a moment, unless it had
 * no Redis or was held up, in which case it may have been at it for its whole wait.
 */
function mayHaveDiedWith(dueAt: number, { exits, outages, stalls }: History): boolean {
  return exits.some(({ how, process, at }) => {
    if (how !== 'killed' || at < dueAt || at > dueAt + LONGEST_UNDECIDED) return false;
    const troubles = [...outages, ...stalls.filter((stall) => stall.process === process)];
    const tick = { from: dueAt, until: dueAt + JOB.period };
    return at < tick.until || troubles.some((trouble) => shared(trouble, tick) > 0);
  });
}

/** No schedule may have fired in that period, as on a machine that is overloaded. */
function allStoodStill(dueAt: number, { stalls }: History): boolean {
  const tick = { from: dueAt, until: dueAt + JOB.period };
  const still = stalls.filter((stall) => shared(stall, tick) > JOB.period / 2);
  return new Set(still.map(({ process }) => process)).size >= WORKER_COUNT - 1;
}

function nameOf(tick: number): string {
  return new Date(tick).toISOString();
}
