// Compares the package's public API with the snapshots in packages/with-lock/api, so that no
// change to it goes unseen. `--update` rewrites them.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { describeEntryPoints } from './api/describe.mjs';
import { emitPackage } from './setup/builds.mjs';
import { main, ROOT, ScriptError } from './shell.mjs';

const SNAPSHOTS = join(ROOT, 'packages/with-lock/api');

function entryPoints() {
  const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  return Object.entries(exports)
    .filter(([, target]) => target.import)
    .map(([subpath, target]) => ({
      snapshot: join(SNAPSHOTS, `${subpath === '.' ? 'main' : basename(subpath)}.txt`),
      declarations: join(ROOT, target.import.types),
    }));
}

/** Prints the difference, if there is one. */
function differs({ snapshot, api }) {
  const stdio = ['pipe', 'inherit', 'inherit'];
  return spawnSync('diff', ['-u', snapshot, '-'], { input: api, stdio }).status !== 0;
}

await main(async () => {
  const { values } = parseArgs({ options: { update: { type: 'boolean' } } });
  await emitPackage();
  const entries = describeEntryPoints(entryPoints());
  if (values.update) {
    for (const { snapshot, api } of entries) writeFileSync(snapshot, api);
  } else if (entries.filter(differs).length > 0) {
    throw new ScriptError(
      'The public API has changed. If you meant that, run: node scripts/check-api.mjs --update',
    );
  }
  console.log(`The snapshots of ${entries.length} entry points are up to date.`);
});
