// Builds a released version from this repository's history, for the tests and the benchmark that run
// it beside today's code. Prints the folder, which is laid out as a checkout.
// The argument names a version, by default the latest. `--package` builds the library as published too.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { transpileApp } from './setup/transpile.mjs';
import { main, ROOT, runTool, ScriptError } from './shell.mjs';

/** Oldest first. */
const RELEASES = {
  '0.1.0': '4622d39ffdee085ec1192f689fbf421e1cfba453',
  '0.2.0': 'd00924d7cc0ec0c82c61c12c7acfeb606f525241',
  '0.3.0': '6508a783fde9141e176fcb02f2b40e8ddccd2b15',
};
const NO_HISTORY = 2;

// Inside the checkout, so that it finds today's node_modules.
const BUILDS = join(ROOT, 'dist/released');

async function buildInto(folder, commit) {
  if (spawnSync('git', ['cat-file', '-e', commit], { cwd: ROOT }).status !== 0) {
    throw new ScriptError(
      `The released version, commit ${commit.slice(0, 7)}, is not in this checkout's history. ` +
        'In a shallow clone, run `git fetch --unshallow`.',
      NO_HISTORY,
    );
  }
  await mkdir(BUILDS, { recursive: true });
  // Two test files may build at once. Each has a draft of its own, and the first to finish wins.
  const draft = await mkdtemp(join(BUILDS, 'draft-'));
  try {
    const archive = execFileSync('git', ['archive', commit], { cwd: ROOT, maxBuffer: Infinity });
    execFileSync('tar', ['-x', '-C', draft], { input: archive });
    const buildLua = join(draft, 'scripts/build-lua.mjs');
    if (existsSync(buildLua)) execFileSync(process.execPath, [buildLua]);
    transpileApp('points-service', draft);
    await rename(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { package: { type: 'boolean' } },
    allowPositionals: true,
  });
  const versions = Object.keys(RELEASES);
  const [version = versions.at(-1)] = positionals;
  if (!versions.includes(version)) throw new ScriptError(`Name one of ${versions.join(', ')}.`);

  const folder = join(BUILDS, version);
  if (!existsSync(folder)) await buildInto(folder, RELEASES[version]);
  const library = join(folder, 'packages/with-lock');
  if (values.package && !existsSync(join(library, 'dist'))) {
    await runTool('tsc', ['--project', join(library, 'tsconfig.esm.json'), '--noCheck']);
  }
  console.log(folder);
});
