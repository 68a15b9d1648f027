import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** A path from the repository's root. This file runs from dist/apps/bench/apps/bench/src. */
export function inRepository(path: string): string {
  return fileURLToPath(new URL(`../../../../../../${path}`, import.meta.url));
}

/** Builds the released version, unless that is done already, and gives its folder. */
export function buildReleased(): string {
  const script = inRepository('scripts/build-released.mjs');
  return execFileSync(process.execPath, [script, '--package'], {
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();
}

/** @param entry Its path in the package's ES modules. */
export function importReleased<Module>(entry: string): Promise<Module> {
  return import(pathToFileURL(join(buildReleased(), 'packages/with-lock/dist/esm', entry)).href);
}

/** Loads a package of apps/bench/package.json, which an `import` in dist/ would not find. */
export const requirePeer = createRequire(inRepository('apps/bench/package.json'));
