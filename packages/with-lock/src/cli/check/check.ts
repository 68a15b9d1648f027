import { discover } from '../common/discovery.js';
import { toJson } from '../common/escaping.js';
import { EXIT, toUsageError } from '../common/exit.js';
import type { Invocation } from '../common/invocation.js';
import { print } from '../common/output.js';
import { checkRights, checkRoundTrip, checkScripts, checkWakeUps } from './lock-checks.js';
import { askPrimaries } from './primaries.js';
import { failed, toLines, worstOf, type NamedResult, type CheckResult } from './results.js';
import { checkEviction, checkReplicas, checkVersion } from './server-checks.js';
import { TestApps } from './test-apps.js';

const EXIT_CODES = { ok: EXIT.done, weak: EXIT.weakened, failed: EXIT.failed } as const;
const NOT_TRIED = failed('Not tried, since no lock could be taken.', 'See the line for scripts.');

/** Tries the server as an app would use it, prints what it finds, and gives the exit code. */
export async function check(invocation: Invocation): Promise<number> {
  const results = await runChecks(invocation);
  const status = worstOf(results);
  await print(invocation.json ? `${toJson({ status, checks: results })}\n` : toLines(results));
  return EXIT_CODES[status];
}

async function runChecks(invocation: Invocation): Promise<NamedResult[]> {
  const { prefix, timeout, confirmReplicas } = invocation;
  const redis = await discover(invocation);
  const primaries = await askPrimaries(redis, timeout);
  const apps = await TestApps.start({ redis, prefix, confirmReplicas }, timeout).catch(
    (error: unknown) => Promise.reject(toUsageError(error)),
  );
  try {
    const scripts = await checkScripts(apps);
    const withLocks = async (
      run: (apps: TestApps) => Promise<CheckResult>,
    ): Promise<CheckResult> => (scripts.status === 'failed' ? NOT_TRIED : run(apps));
    return [
      { name: 'version', ...checkVersion(primaries) },
      { name: 'scripts', ...scripts },
      { name: 'wake-ups', ...(await withLocks(checkWakeUps)) },
      { name: 'rights', ...(await withLocks(checkRights)) },
      { name: 'eviction', ...checkEviction(primaries, apps.limitation('eviction')) },
      { name: 'replicas', ...checkReplicas(primaries, confirmReplicas) },
      { name: 'round trip', ...(await checkRoundTrip(apps)) },
    ];
  } finally {
    await apps.close();
  }
}
