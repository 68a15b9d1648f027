// Builds the published package twice, as ES modules and as CommonJS, each with its declarations.
import { chmod, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buildLua } from './setup/lua.mjs';
import { main, ROOT, runTool } from './shell.mjs';

const PACKAGE = join(ROOT, 'packages/with-lock');

await main(async () => {
  buildLua();
  await rm(join(PACKAGE, 'dist'), { recursive: true, force: true });
  await Promise.all(
    ['esm', 'cjs'].map((format) =>
      runTool('tsc', ['--project', join(PACKAGE, `tsconfig.${format}.json`)]),
    ),
  );
  // The root's package.json says "module", which would hold for these files too.
  await writeFile(join(PACKAGE, 'dist/cjs/package.json'), '{ "type": "commonjs" }\n');

  const { bin } = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'));
  for (const program of Object.values(bin)) await chmod(join(ROOT, program), 0o755);
});
