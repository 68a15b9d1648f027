import { problemIn } from '../../redis/client/errors.js';
import type { ProblemKind } from '../../redis/client/problems.js';
import { RECHECK_INTERVAL } from '../../redis/operations/awaited-keys.js';
import { printNote } from '../common/output.js';
import { failed, ok, weak, type CheckResult } from './results.js';
import type { TestApps } from './test-apps.js';

const ACL_RULE = 'the ACL rule in docs/deployment.md';
const HAND_OVERS = 3;
const ROUND_TRIPS = 9;
/** With a round trip this slow, a grant and its release take half of the default `redisTimeout`. */
const SLOW_ROUND_TRIP = 500;
/** `check` waits at most this long for the grace period after a restart to end. */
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

export function checkScripts(apps: TestApps): Promise<CheckResult> {
  return attempt(async () => {
    await apps.lockEverywhere(0).catch((error: unknown) => {
      if (problemOf(error) !== 'grace') throw error;
      printNote(`${causeOf(error)}. Waiting for this restart grace to end...`);
      return apps.lockEverywhere(LONGEST_GRACE);
    });
    return ok('Took and released a lock on each primary.');
  });
}

export function checkWakeUps(apps: TestApps): Promise<CheckResult> {
  return attempt(async () => {
    const fix = 'Allow PUBLISH and SUBSCRIBE on the channels under the prefix.';
    // The best of a few, so that one stall of this machine is not blamed on Redis.
    const [fastest] = await measureSorted(HAND_OVERS, () => apps.handOver());
    const detail = `A lock went from one app to another in ${show(fastest)}.`;
    const needsHashTag = apps.limitation('wake-ups need a hash tag');
    if (needsHashTag) return weak(needsHashTag, 'Use that prefix.');
    const refusal = apps.limitation('no wake-ups');
    if (refusal) return weak(refusal, fix);
    const isWoken = fastest < RECHECK_INTERVAL / 2 + 2 * (await apps.roundTrip());
    return isWoken ? ok(detail) : weak(`${detail} Its wake-up never came.`, fix);
  });
}

export function checkRights(apps: TestApps): Promise<CheckResult> {
  return attempt(async () => {
    await apps.useOtherFeatures();
    const limitation = apps.limitation('refused command');
    if (!limitation) return ok('No command that a lock needs was refused.');
    return weak(
      limitation,
      `Allow the command, as in ${ACL_RULE}. If the service can't, fence your writes.`,
    );
  });
}

export function checkRoundTrip(apps: TestApps): Promise<CheckResult> {
  return attempt(async () => {
    const median = (await measureSorted(ROUND_TRIPS, () => apps.roundTrip()))[
      ROUND_TRIPS >> 1
    ] as number;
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
async function measureSorted(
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
