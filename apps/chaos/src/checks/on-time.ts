import { shared, type Span } from '../clock.js';
import type { Call, History } from '../history/history.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';

/** For timers, and for stalls too short to be recorded. */
export const TOLERANCE = 150;

/**
 * A call has its lock or its error within `wait + redisTimeout`, and its result within
 * `redisTimeout` of the end of its work. Time in which its process could not run is not counted.
 */
export function onTime(history: History, { redisTimeout }: Settings): Finding[] {
  const { calls, exits, stalls } = history;
  const killedAt = new Map(
    exits.filter(({ how }) => how === 'killed').map(({ process, at }) => [process, at]),
  );

  function late(call: Call, what: string, span: Span, limit: number): Finding[] {
    const excess = span.until - span.from - limit;
    if (excess <= TOLERANCE) return [];
    const excused = stalls
      .filter(({ process }) => process === call.process)
      .reduce((sum, stall) => sum + shared(stall, span), 0);
    if (excess - excused <= TOLERANCE) return [];
    const text = `${call.id} waited ${Math.round(excess - excused)} ms too long for its ${what}`;
    return [{ at: span.from + limit, text }];
  }

  return calls.flatMap((call) => {
    const { id, calledAt, entered, workedAt, wait } = call;
    const until = call.ended?.at ?? killedAt.get(call.process);
    if (until === undefined) return [{ at: calledAt, text: `${id} never ended` }];
    const waiting = { from: calledAt, until: entered?.at ?? until };
    return [
      ...late(call, 'lock or error', waiting, wait + redisTimeout),
      ...late(call, 'result', { from: workedAt ?? until, until }, redisTimeout),
    ];
  });
}
