import { covered, shared } from '../clock.js';
import type { Call, History } from '../history/history.js';
import { stallsOf } from '../history/stalls.js';
import type { Settings } from '../settings.js';
import { wasDeleted } from './deleted-locks.js';
import type { Finding } from './finding.js';
import { updatesOf } from './lost-updates.js';
import { TOLERANCE } from './on-time.js';

/** The longest pause between two of the library's attempts to connect. */
const RECONNECTION = 250;
/** A lease moves to a new primary only with this much of it to spare. */
const FAILOVER_SPARE = 1_500;

/** A holder that can reach Redis again within its lease does not lose its lock, unless that is deleted. */
export function holdersKeepTheirLocks(history: History, settings: Settings): Finding[] {
  return history.calls.flatMap((call) => {
    const at = lossOf(call);
    if (at === undefined || isExcused(call, history, settings)) return [];
    if (waitedForTransaction(call, at, history)) return [];
    const cause = call.ended?.detail === undefined ? '' : `: ${JSON.stringify(call.ended.detail)}`;
    return [{ at, text: `${call.id} lost ${call.keys.join(', ')} with Redis in reach${cause}` }];
  });
}

/** Even without the fence, an update is lost only beside a holder that was out of reach, or deleted. */
export function noLostUpdateInReach(history: History, settings: Settings): Finding[] {
  const calls = new Map(history.calls.map((call) => [call.id, call]));
  const stranded = history.calls.filter((call) => call.write && isExcused(call, history, settings));
  return settings.keys.flatMap((key) =>
    updatesOf('unfenced', key, history).flatMap(({ value, write }, index, updates) => {
      const found = updates[index - 1]?.value ?? 0;
      if (value === found + 1) return [];
      const readAt = calls.get(write.call)!.entered!.at;
      const isExplained = stranded.some(
        (call) => call.keys.includes(key) && readAt <= call.write!.at && call.write!.at <= write.at,
      );
      const text = `${write.call} wrote ${value} over ${found} in ${key}`;
      return isExplained ? [] : [{ at: write.at, text }];
    }),
  );
}

function isExcused(call: Call, history: History, settings: Settings): boolean {
  return wasOutOfReach(call, history, settings) || wasDeleted(call, history, settings);
}

/**
 * The fence gives a lock up if an earlier holder's transaction outlasts its `wait`. So the fence
 * must have refused the call, after that wait, with such a transaction still open at the wait's end.
 * Whether its holder might still be at work is for the check of exclusion to say.
 */
function waitedForTransaction(call: Call, lostAt: number, { calls, exits }: History): boolean {
  const enteredAt = call.entered!.at;
  const waitEnd = enteredAt + call.wait;
  if (!call.write || call.write.fenced || lostAt < waitEnd) return false;
  const closedAt = ({ write, ended, process }: Call): number =>
    (write ?? ended ?? exits.find((exit) => exit.process === process))?.at ?? Infinity;
  return calls.some(
    (other) =>
      other.inTransaction &&
      other.entered !== undefined &&
      other.entered.at < enteredAt &&
      other.keys.some((key) => call.keys.includes(key)) &&
      closedAt(other) > waitEnd,
  );
}

/** When the call learned that it had lost its lock, if it did. */
function lossOf({ toldAt, workedAt, ended }: Call): number | undefined {
  return toldAt ?? (ended?.outcome === 'lost' ? workedAt : undefined);
}

/**
 * Whether the call lost its lock, and in the lease before that was stalled or without a primary
 * for longer than a lease can bridge. At worst that begins just as a renewal is due.
 */
function wasOutOfReach(call: Call, history: History, { ttl }: Settings): boolean {
  const lostAt = lossOf(call);
  if (lostAt === undefined) return false;
  // A loss that only the release found may have come about while that was on its way.
  const lease = { from: (call.validUntil ?? lostAt) - ttl, until: call.toldAt ?? call.ended!.at };
  const own = history.outages.filter(
    (one) => one.workers.includes(call.worker) && shared(one, lease) > 0,
  );
  const spare = own.some(({ failover }) => failover) ? FAILOVER_SPARE : 0;
  const drift = Math.min(ttl / 10, 100 + ttl / 100);
  const bridged = (2 / 3) * ttl - drift - RECONNECTION - TOLERANCE - spare;
  return covered(lease, [...own, ...stallsOf(call.process, history)]) > bridged;
}
