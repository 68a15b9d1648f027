import { RECHECK_INTERVAL } from '../../lock/store.js';
import { note } from '../output.js';
import type { Verdict } from './finding.js';
import { failed, ok, weak } from './finding.js';
import type { Trial } from './trial.js';

const ACL_RULE = 'the ACL rule in docs/deployment.md';
const HAND_OVERS = 3;
const ROUND_TRIPS = 9;
/** A call and its release then take half of the default `redisTimeout`. */
const SLOW_ROUND_TRIP = 500;
/** How long a grace is waited for. */
const LONGEST_GRACE = 60_000;

const FIXES: readonly [cause: RegExp, fix: string][] = [
  [/NOPERM|ACL|permission|user executing/, `Give the user ${ACL_RULE}, for this prefix.`],
  [/unknown command/i, 'Use a server that allows Lua scripts and the command that is named.'],
  [/grants no lock/, 'Run check again once this restart grace has ended.'],
  [/Too few Sentinels/, 'Make each Sentinel or node reachable at the address that it announces.'],
  [/CROSSSLOT/, "Put a hash tag in the prefix, here and in the app, as in '{lock}:'."],
  [/^OOM/, 'Free memory, or raise maxmemory.'],
  [/replica/i, 'Give the address of a primary, and bring back the replicas that it needs.'],
];

export function checkScripts(trial: Trial): Promise<Verdict> {
  return attempt(async () => {
    await trial.lockEverywhere(0).catch((error: unknown) => {
      if (!/grants no lock/.test(causeOf(error))) throw error;
      note(`${causeOf(error)}. Waiting for this restart grace to end...`);
      return trial.lockEverywhere(LONGEST_GRACE);
    });
    return ok('Took and released a lock on each primary.');
  });
}

export function checkWakeUps(trial: Trial): Promise<Verdict> {
  return attempt(async () => {
    const fix = 'Allow PUBLISH and SUBSCRIBE on the channels under the prefix.';
    // The best of a few, so that one stall of this machine is not blamed on Redis.
    const [fastest] = await sorted(HAND_OVERS, () => trial.handOver());
    const detail = `A lock went from one app to another in ${show(fastest)}.`;
    const weakness = trial.weakness('wake-ups');
    if (weakness) return weak(weakness, weakness.includes('hash tag') ? 'Use that prefix.' : fix);
    const isWoken = fastest < RECHECK_INTERVAL / 2 + 2 * (await trial.roundTrip());
    return isWoken ? ok(detail) : weak(`${detail} Its wake-up never came.`, fix);
  });
}

export function checkRights(trial: Trial): Promise<Verdict> {
  return attempt(async () => {
    await trial.useTheRest();
    const weakness = trial.weakness('rights');
    if (!weakness) return ok('No command that a lock needs was refused.');
    return weak(
      weakness,
      `Allow the command, as in ${ACL_RULE}. If the service can't, fence your writes.`,
    );
  });
}

export function checkRoundTrip(trial: Trial): Promise<Verdict> {
  return attempt(async () => {
    const median = (await sorted(ROUND_TRIPS, () => trial.roundTrip()))[ROUND_TRIPS >> 1] as number;
    const detail = `${show(median)}. A lock that is free takes two.`;
    if (median < SLOW_ROUND_TRIP) return ok(detail);
    return weak(detail, 'Run the app nearer to Redis, or raise redisTimeout and ttl.');
  });
}

async function attempt(check: () => Promise<Verdict>): Promise<Verdict> {
  try {
    return await check();
  } catch (error) {
    const cause = causeOf(error);
    const fix = FIXES.find(([pattern]) => pattern.test(cause))?.[1];
    return failed(cause.replace(/\.?$/, '.'), fix ?? 'See docs/troubleshooting.md.');
  }
}

function causeOf(error: unknown): string {
  const { cause, detail, message } = error as { cause?: Error; detail?: string; message: string };
  return cause?.message ?? detail ?? message;
}

/** Measures one after another, and gives the lowest first. */
async function sorted(
  count: number,
  measure: () => Promise<number>,
): Promise<[number, ...number[]]> {
  const times: [number, ...number[]] = [await measure()];
  while (times.length < count) times.push(await measure());
  return times.sort((one, other) => one - other);
}

function show(milliseconds: number): string {
  return `${milliseconds.toFixed(1)} ms`;
}
