import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Debian, Red Hat and Homebrew keep PostgreSQL's programs off the PATH, a folder per version. */
const VERSIONED_FOLDERS: [parent: string, name: RegExp][] = [
  ['/usr/lib/postgresql', /^\d+/],
  ['/usr', /^pgsql-/],
  ['/opt/homebrew/opt', /^postgresql/],
  ['/usr/local/opt', /^postgresql/],
  ['/home/linuxbrew/.linuxbrew/opt', /^postgresql/],
];

export function findOnPath(name: string): string | undefined {
  return pathFolders()
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

export function findRedis(): string | undefined {
  return findOnPath('redis-server') ?? findOnPath('valkey-server');
}

/** The folder of PostgreSQL's server programs: the one on the PATH, or else the newest. */
export function findPostgres(): string | undefined {
  return [...pathFolders(), ...versionedFolders()].find((folder) =>
    ['initdb', 'postgres', 'pg_basebackup'].every((name) => existsSync(join(folder, name))),
  );
}

export function findPgBouncer(): string | undefined {
  return findDaemon('pgbouncer');
}

export function findMariaDb(): string | undefined {
  return findDaemon('mariadbd');
}

export function notInstalled(name: string): never {
  throw new Error(`${name} is not installed. "npm test" and "npm start" install it.`);
}

/** Debian keeps these off the PATH of all but root. */
function findDaemon(name: string): string | undefined {
  return findOnPath(name) ?? [join('/usr/sbin', name)].find((path) => existsSync(path));
}

function pathFolders(): string[] {
  return process.env.PATH?.split(delimiter) ?? [];
}

function versionedFolders(): string[] {
  return VERSIONED_FOLDERS.filter(([parent]) => existsSync(parent)).flatMap(([parent, name]) =>
    readdirSync(parent)
      .filter((entry) => name.test(entry))
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map((entry) => join(parent, entry, 'bin')),
  );
}
