import { join } from 'node:path';
import { ROOT, run } from '../shell.mjs';
import { installDependencies } from './dependencies.mjs';

const FOLDER = 'libs/prisma';

/** A client serves one kind of database, so each has a schema of its own. */
const SCHEMAS = ['schema.prisma', 'mysql.prisma'];

export async function generatePrismaClients() {
  await installDependencies(FOLDER);
  await Promise.all(SCHEMAS.map(generate));
}

function generate(schema) {
  const cwd = join(ROOT, FOLDER);
  return run(
    join(cwd, 'node_modules/.bin/prisma'),
    ['generate', '--no-hints', '--schema', schema],
    {
      cwd,
      stdio: ['ignore', process.stderr, process.stderr],
      // Prisma would download its engine for migrations, which generating never runs, and look for updates.
      env: {
        ...process.env,
        PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
        CHECKPOINT_DISABLE: '1',
      },
    },
  );
}
