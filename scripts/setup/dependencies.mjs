import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from '../shell.mjs';

/** Runs `npm ci` in a folder of the repository, unless what is installed matches its lockfile. */
export async function installDependencies(folder) {
  const project = join(ROOT, folder);
  if (matchesLockfile(project)) return;
  console.error(`Installing the npm dependencies of ${join(folder, 'package.json')}...`);
  await run('npm', ['ci', '--prefix', project, '--include=dev', '--ignore-scripts'], {
    stdio: ['ignore', process.stderr, process.stderr],
  });
}

/** npm ends each install by recording it in a second lockfile, inside node_modules. */
function matchesLockfile(project) {
  const record = join(project, 'node_modules/.package-lock.json');
  if (!existsSync(record)) return false;
  const installed = packagesIn(record);
  const wanted = packagesIn(join(project, 'package-lock.json'));
  return Object.keys({ ...wanted, ...installed }).every((path) =>
    path in installed
      ? installed[path].version === wanted[path]?.version
      : path === '' || wanted[path].optional,
  );
}

function packagesIn(lockfile) {
  return JSON.parse(readFileSync(lockfile, 'utf8')).packages;
}
