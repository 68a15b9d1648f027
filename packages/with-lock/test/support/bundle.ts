import { mkdir, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openDirectory } from '@app/dev-servers';
import * as esbuild from 'esbuild';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

interface BundleOptions extends esbuild.BuildOptions {
  /** Packages to put in the bundle. By default all stay outside. */
  inlined?: string[];
}

/** Compiles a program, named by its path in the test folder, and gives its file. */
export async function bundle(program: string, options: BundleOptions = {}): Promise<string> {
  const { inlined = [], ...overrides } = options;
  const { path } = await openDirectory();
  const modules = here('../../../../node_modules');
  const outdir = join(path, 'program');
  await mkdir(outdir);
  await symlink(modules, join(path, 'node_modules'));
  // The ORMs that the matrix has fetched are nearer, and so come first.
  const { MATRIX_ORMS } = process.env;
  if (MATRIX_ORMS) await symlink(join(MATRIX_ORMS, 'node_modules'), join(outdir, 'node_modules'));
  await esbuild.build({
    entryPoints: [here(`../${program}.ts`)],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    packages: 'external',
    alias: Object.fromEntries(inlined.map((name) => [name, join(modules, name, 'dist/index.js')])),
    banner: { js: `const require = (await import('node:module')).createRequire(import.meta.url);` },
    ...overrides,
  });
  return join(outdir, `${basename(program)}.mjs`);
}
