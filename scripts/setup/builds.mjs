import { join } from 'node:path';
import { ROOT, runTool } from '../shell.mjs';

let devServers;

export async function build(...projects) {
  for (const project of projects) {
    console.error(`Building ${project}...`);
    await runTool('nest', ['build', project]);
  }
}

export function entryOf(app) {
  return join(ROOT, 'dist/apps', app, 'apps', app, 'src/main.js');
}

/** libs/dev-servers is TypeScript, so a script builds it before it can import it. */
export function loadDevServers() {
  devServers ??= build('dev-servers').then(() => import('../../dist/libs/dev-servers/index.js'));
  return devServers;
}
