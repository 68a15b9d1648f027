import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, realpath, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT } from '../shell.mjs';
import { loadDevServers } from './builds.mjs';

const DATA = join(ROOT, '.data');
const DATABASE = join(DATA, 'postgres');

/**
 * Where the sample's database is kept: `.data/postgres`. Root runs PostgreSQL as another user, who
 * may be unable to enter the checkout. Then that path is a link to a directory under /var/lib.
 */
export async function databaseDirectory() {
  if (existsSync(DATABASE)) return realpath(DATABASE);
  const { postgresCanReach } = await loadDevServers();
  await mkdir(DATA, { recursive: true });
  // A link whose directory was removed.
  await rm(DATABASE, { force: true });
  if (postgresCanReach(DATA)) return DATABASE;

  const outside = await mkdtemp('/var/lib/points-service-');
  await symlink(outside, DATABASE);
  return outside;
}
