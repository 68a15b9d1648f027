import { spawnSync } from 'node:child_process';
import { run, ScriptError } from '../shell.mjs';
import { loadDevServers } from './builds.mjs';

/** Only those marked `automatic` are run for the user. For the others, the command is printed. */
const PACKAGE_MANAGERS = [
  {
    name: 'apt-get',
    automatic: true,
    needsRoot: true,
    install: 'apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y',
    packages: {
      Redis: 'redis-server',
      PostgreSQL: 'postgresql',
      PgBouncer: 'pgbouncer',
      MariaDB: 'mariadb-server-core',
      OpenSSL: 'openssl',
      Spin: 'spin',
      GCC: 'gcc libc6-dev',
      Luacheck: 'lua-check',
    },
  },
  {
    name: 'brew',
    automatic: true,
    needsRoot: false,
    install: 'brew install',
    packages: {
      Redis: 'redis',
      PostgreSQL: 'postgresql@17',
      PgBouncer: 'pgbouncer',
      MariaDB: 'mariadb',
      OpenSSL: 'openssl',
      Spin: 'spin',
      GCC: 'gcc',
      Luacheck: 'luacheck',
    },
  },
  {
    name: 'dnf',
    automatic: false,
    needsRoot: true,
    install: 'dnf install',
    packages: {
      Redis: 'valkey',
      PostgreSQL: 'postgresql-server',
      PgBouncer: 'pgbouncer',
      MariaDB: 'mariadb-server',
      OpenSSL: 'openssl',
      Spin: 'spin',
      GCC: 'gcc',
    },
  },
  {
    name: 'pacman',
    automatic: false,
    needsRoot: true,
    install: 'pacman -S',
    packages: {
      Redis: 'valkey',
      PostgreSQL: 'postgresql',
      PgBouncer: 'pgbouncer',
      MariaDB: 'mariadb',
      OpenSSL: 'openssl',
      GCC: 'gcc',
    },
  },
];

const USE_DOCKER = 'For "npm start", the servers in compose.yaml will do as well: see that file.';

/** Installs those of the named programs that are missing. `find` has the names. */
export async function installPrograms(names) {
  const { findMariaDb, findOnPath, findPgBouncer, findPostgres, findRedis } =
    await loadDevServers();
  const find = {
    Redis: findRedis,
    PostgreSQL: findPostgres,
    PgBouncer: findPgBouncer,
    MariaDB: findMariaDb,
    OpenSSL: () => findOnPath('openssl'),
    Spin: () => findOnPath('spin'),
    GCC: () => findOnPath('gcc'),
    Luacheck: () => findOnPath('luacheck'),
  };
  const missing = names.filter((name) => !find[name]());
  if (missing.length === 0) return;
  console.error(`Not installed: ${missing.join(', ')}.`);

  const manager = PACKAGE_MANAGERS.find(
    ({ name, packages }) => findOnPath(name) && missing.every((program) => program in packages),
  );
  if (!manager) throw new ScriptError(`Install what is missing, and try again.\n${USE_DOCKER}`);

  const install = [manager.install, ...missing.map((name) => manager.packages[name])].join(' ');
  const elevate = manager.needsRoot && process.getuid() !== 0;
  const command = elevate ? `sudo sh -c '${install}'` : install;
  const advice = new ScriptError(`Run this, and try again:\n\n  ${command}\n\n${USE_DOCKER}`);
  if (!manager.automatic || (elevate && !canUseSudo())) throw advice;

  console.error(`Running: ${command}`);
  await run('sh', ['-c', command]).catch(() => Promise.reject(advice));
}

/** On a terminal sudo can ask for a password. Elsewhere it must need none. */
function canUseSudo() {
  const probe = process.stdin.isTTY ? ['--version'] : ['--non-interactive', 'true'];
  return spawnSync('sudo', probe).status === 0;
}
