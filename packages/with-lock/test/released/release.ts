import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe } from '@jest/globals';

/** The script's exit code in a checkout that lacks the released commit. */
const NO_HISTORY = 2;

/** @param version By default, the latest. */
export function buildRelease(version?: string) {
  const args = ['scripts/build-released.mjs', ...(version ? [version] : [])];
  const build = spawnSync(process.execPath, args, { encoding: 'utf8' });
  const mustSkip = build.status === NO_HISTORY && !process.env.CI;
  if (mustSkip) console.warn(`These tests are skipped. ${build.stderr}`);
  else if (build.status !== 0) throw new Error(build.stderr + build.stdout);

  const built = join(build.stdout.trim(), 'dist/apps/points-service');
  return {
    library: join(built, 'packages/with-lock/src/index.js'),
    sample: join(built, 'apps/points-service/src/main.js'),
    /** Skips where the history is missing, except in CI, where the build has thrown. */
    describe: mustSkip ? describe.skip : describe,
  };
}
