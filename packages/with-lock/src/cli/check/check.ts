import { discover } from '../discovery.js';
import { EXIT, toUsageError } from '../exit.js';
import type { Invocation } from '../invocation.js';
import { toJson } from '../notation.js';
import { print } from '../output.js';
import { failed, toLines, worstOf, type Finding, type CheckResult } from './finding.js';
import { checkRights, checkRoundTrip, checkScripts, checkWakeUps } from './lock-checks.js';
import { askPrimaries } from './primaries.js';
import { checkEviction, checkReplicas, checkVersion } from './server-checks.js';
import { Trial } from './trial.js';

const EXIT_CODES = { ok: EXIT.done, weak: EXIT.limitationFound, failed: EXIT.failed } as const;
const NOT_TRIED = failed('Not tried, since no lock could be taken.', 'See the line for scripts.');

/** Tries the server as an app would use it, prints what it finds, and gives the exit code. */
export async function check(invocation: Invocation): Promise<number> {
  const findings = await examine(invocation);
  const status = worstOf(findings);
  await print(invocation.json ? `${toJson({ status, checks: findings })}\n` : toLines(findings));
  return EXIT_CODES[status];
}

async function examine(invocation: Invocation): Promise<Finding[]> {
  const { prefix, timeout, confirmReplicas } = invocation;
  const redis = await discover(invocation);
  const primaries = await askPrimaries(redis, timeout);
  const trial = await Trial.start({ redis, prefix, confirmReplicas }, timeout).catch(
    (error: unknown) => Promise.reject(toUsageError(error)),
  );
  try {
    const scripts = await checkScripts(trial);
    const withLocks = async (run: (trial: Trial) => Promise<CheckResult>): Promise<CheckResult> =>
      scripts.status === 'failed' ? NOT_TRIED : run(trial);
    return [
      { name: 'version', ...checkVersion(primaries) },
      { name: 'scripts', ...scripts },
      { name: 'wake-ups', ...(await withLocks(checkWakeUps)) },
      { name: 'rights', ...(await withLocks(checkRights)) },
      { name: 'eviction', ...checkEviction(primaries, trial.limitation('eviction')) },
      { name: 'replicas', ...checkReplicas(primaries, confirmReplicas) },
      { name: 'round trip', ...(await checkRoundTrip(trial)) },
    ];
  } finally {
    await trial.close();
  }
}
