// Compiles for the tests. It checks no types, and so takes a second where `nest build` takes a minute.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { transformFileSync } from '@swc/core';
import { ROOT } from '../shell.mjs';

const SWC = {
  jsc: {
    target: 'es2023',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
  },
};
const SPECIFIER = /(?<=\b(?:from |import |import\()['"])[^'"]+/g;

/** Writes an app of the checkout at `root`, and all that it imports, where `nest build` would. */
export function transpileApp(app, root = ROOT) {
  transpile(root, join('apps', app, 'src'), root, join(root, 'dist/apps', app));
}

export function transpileLibrary(library) {
  const folder = join('libs', library, 'src');
  transpile(ROOT, folder, join(ROOT, folder), join(ROOT, 'dist/libs', library));
}

function transpile(root, folder, rootDir, outDir) {
  const { paths } = JSON.parse(readFileSync(join(root, 'tsconfig.base.json'))).compilerOptions;
  const sources = new Set(sourcesIn(join(root, folder)));

  /** Adds an imported source file to `sources`, and gives the path that Node can import it by. */
  function follow(specifier, importer) {
    const source = Object.hasOwn(paths, specifier)
      ? join(root, paths[specifier][0])
      : specifier.startsWith('.') && join(importer, '..', specifier).replace(/\.js$/, '.ts');
    if (!source || !existsSync(source)) return specifier;
    sources.add(source);
    return `./${asJavaScript(relative(dirname(importer), source))}`;
  }

  for (const source of sources) {
    const { code } = transformFileSync(source, SWC);
    const output = join(outDir, asJavaScript(relative(rootDir, source)));
    update(
      output,
      code.replace(SPECIFIER, (specifier) => follow(specifier, source)),
    );
  }
}

/** Leaves a file alone that is up to date, since another command may be loading it. */
function update(file, text) {
  if (existsSync(file) && readFileSync(file, 'utf8') === text) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

function sourcesIn(folder) {
  return readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith('.ts') && !file.endsWith('.spec.ts'))
    .map((file) => join(folder, file));
}

function asJavaScript(path) {
  return path.replace(/\.ts$/, '.js');
}
