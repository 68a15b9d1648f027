import { problemIn } from '../../redis/client/errors.js';
import type { ProblemKind } from '../../redis/client/problems.js';
import { RECHECK_INTERVAL } from '../../redis/lanes/awaited-keys.js';
import { note } from '../output.js';
import { failed, ok, weak, type CheckResult } from './finding.js';
import type { Trial } from './trial.js';

const ACL_RULE = 'the ACL rule in docs/deployment.md';
const HAND_OVERS = 3;
const ROUND_TRIPS = 9;
/** With a round trip this slow, a grant and its release take half of the default `redisTimeout`. */
const SLOW_ROUND_TRIP = 500;
/** `check` waits at most this long for a restart grace to end. */
const LONGEST_GRACE = 60_000;

const FIXES: Record<ProblemKind, string> = {
  forbidden: `Give the user ${ACL_RULE}, for this prefix.`,
  'unknown command': 'Use a server that allows Lua scripts and the command that is named.',
  grace: 'Run check again once this restart grace has ended.',
  unproven: 'Make each Sentinel or node reachable at the address that it announces.',
  sharded: "Put a hash tag in the prefix, here and in the app, as in '{lock}:'.",
  full: 'Free memory, or raise maxmemory.',
  replication: 'Give the address of a primary, and bring back the replicas that it needs.',
};

export function checkScripts(trial: Trial): Promise<CheckResult> {
  return attempt(async () => {
    await trial.lockEverywhere(0).catch((error: unknown) => {
      if (problemOf(error) !== 'grace') throw error;
      note(`${causeOf(error)}. Waiting for this restart grace to end...`);
      return trial.lockEverywhere(LONGEST_GRACE);
    });
    return ok('Took and released a lock on each primary.');
  });
}

export function checkWakeUps(trial: Trial): Promise<CheckResult> {
  return attempt(async () => {
    const fix = 'Allow PUBLISH and SUBSCRIBE on the channels under the prefix.';
    // The best of a few, so that one stall of this machine is not blamed on Redis.
    const [fastest] = await sorted(HAND_OVERS, () => trial.handOver());
    const detail = `A lock went from one app to another in ${show(fastest)}.`;
    const onlyInSlot = trial.limitation('wake-ups need a hash tag');
    if (onlyInSlot) return weak(onlyInSlot, 'Use that prefix.');
    const refusal = trial.limitation('no wake-ups');
    if (refusal) return weak(refusal, fix);
    const isWoken = fastest < RECHECK_INTERVAL / 2 + 2 * (await trial.roundTrip());
    return isWoken ? ok(detail) : weak(`${detail} Its wake-up never came.`, fix);
  });
}

export function checkRights(trial: Trial): Promise<CheckResult> {
  return attempt(async () => {
    await trial.useOtherFeatures();
    const limitation = trial.limitation('refused command');
    if (!limitation) return ok('No command that a lock needs was refused.');
    return weak(
      limitation,
      `Allow the command, as in ${ACL_RULE}. If the service can't, fence your writes.`,
    );
  });
}

export function checkRoundTrip(trial: Trial): Promise<CheckResult> {
  return attempt(async () => {
    const median = (await sorted(ROUND_TRIPS, () => trial.roundTrip()))[ROUND_TRIPS >> 1] as number;
    const detail = `${show(median)}. A lock that is free takes two.`;
    if (median < SLOW_ROUND_TRIP) return ok(detail);
    return weak(detail, 'Run the app nearer to Redis, or raise redisTimeout and ttl.');
  });
}

async function attempt(check: () => Promise<CheckResult>): Promise<CheckResult> {
  try {
    return await check();
  } catch (error) {
    const problem = problemOf(error);
    const fix = problem ? FIXES[problem] : 'See docs/troubleshooting.md.';
    return failed(causeOf(error).replace(/\.?$/, '.'), fix);
  }
}

function problemOf(error: unknown): ProblemKind | undefined {
  return problemIn((error as { cause?: Error }).cause ?? (error as Error));
}

function causeOf(error: unknown): string {
  const { cause, detail, message } = error as { cause?: Error; detail?: string; message: string };
  return cause?.message ?? detail ?? message;
}

/** Takes that many measurements, one after another, and gives them with the lowest first. */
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
