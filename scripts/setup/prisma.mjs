import { join } from 'node:path';
import { ROOT, run } from '../shell.mjs';
import { installDependencies } from './dependencies.mjs';

const FOLDER = 'libs/prisma';

/** Writes the client for `libs/prisma/schema.prisma`. */
export async function generatePrismaClient() {
  const cwd = join(ROOT, FOLDER);
  await installDependencies(FOLDER);
  await run(join(cwd, 'node_modules/.bin/prisma'), ['generate', '--no-hints'], {
    cwd,
    stdio: ['ignore', process.stderr, process.stderr],
    // Prisma would download its engine for migrations, which generating never runs, and look for updates.
    env: { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: '1' },
  });
}
