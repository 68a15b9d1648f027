import { join } from 'node:path';
import { ROOT, runTool } from '../shell.mjs';

const APPS = ['points-service', 'demo', 'bench', 'chaos'];

let devServers;

export async function build(...projects) {
  for (const project of projects) {
    console.error(`Building ${project}...`);
    await runTool('nest', ['build', project]);
  }
}

/** The package's ES modules and their declarations, without a check of their types. */
export function emitPackage() {
  return runTool('tsc', ['--project', 'packages/with-lock/tsconfig.esm.json', '--noCheck']);
}

/** The programs that tests start: the command line and the apps. `.ci/run` checks their types. */
export async function buildForTests() {
  const { transpileApp } = await import('./transpile.mjs');
  const library = emitPackage().then(bundleCommandLine);
  for (const app of APPS) transpileApp(app);
  await library;
}

/** Tests start it about a hundred times, and one file loads in less than half the time. */
async function bundleCommandLine() {
  const { build: bundle } = await import('esbuild');
  await bundle({
    entryPoints: [join(ROOT, 'packages/with-lock/dist/esm/cli/main.js')],
    outfile: join(ROOT, 'dist/cli.mjs'),
    bundle: true,
    format: 'esm',
    platform: 'node',
    // Nest's optional peers.
    external: ['@nestjs/microservices', '@nestjs/platform-*', '@nestjs/websockets', 'class-*'],
    banner: { js: `const require = (await import('node:module')).createRequire(import.meta.url);` },
  });
}

export function entryOf(app) {
  return join(ROOT, 'dist/apps', app, 'apps', app, 'src/main.js');
}

/** libs/dev-servers is TypeScript, so a script builds it before it can import it. */
export function loadDevServers() {
  devServers ??= import('./transpile.mjs').then(({ transpileLibrary }) => {
    transpileLibrary('dev-servers');
    return import('../../dist/libs/dev-servers/index.js');
  });
  return devServers;
}
