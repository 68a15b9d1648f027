// Unpacks a server from a Debian release, with that release's own libraries. apt keeps its lists
// and downloads in the workspace, so the system's packages are neither read nor changed.
import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, ScriptError } from '../shell.mjs';
import { fetchedOnce, outputOf } from './workspace.mjs';

export const SERVERS = {
  'redis-6': { suite: 'bullseye', product: 'redis', major: 6 },
  'redis-7': { suite: 'bookworm', product: 'redis', major: 7 },
  'redis-8': { suite: 'trixie', product: 'redis', major: 8 },
  'valkey-8': { suite: 'trixie', product: 'valkey', major: 8 },
  'valkey-9': { suite: 'sid', product: 'valkey', major: 9 },
};

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** Gives the path of a program named `redis-server`. */
export async function fetchServer(name) {
  const { suite, product, major } = SERVERS[name];
  const fetched = await fetchedOnce(name, async (folder) => {
    // The server's package only links to a program in this one.
    await unpack(`${product}-tools`, suite, folder);
    const banner = outputOf(writeLauncher(product, folder), ['--version']);
    if (banner.includes(` v=${major}.`)) return;
    throw new ScriptError(`Debian ${suite} no longer has ${name}, but: ${banner}`);
  });
  return join(fetched, 'bin/redis-server');
}

async function unpack(name, suite, folder) {
  const apt = join(folder, 'apt');
  const archives = join(apt, 'archives');
  for (const part of ['lists', 'archives'])
    mkdirSync(join(apt, part, 'partial'), { recursive: true });
  mkdirSync(join(apt, 'none'));
  writeFileSync(join(apt, 'status'), '');
  writeFileSync(
    join(apt, 'sources.list'),
    `deb [signed-by=${KEYRING}] ${mirror()} ${suite} main\n`,
  );
  const options = Object.entries({
    'Dir::State': apt,
    'Dir::State::status': join(apt, 'status'),
    'Dir::Cache': apt,
    'Dir::Etc::SourceList': join(apt, 'sources.list'),
    'Dir::Etc::SourceParts': join(apt, 'none'),
    'Dir::Etc::PreferencesParts': join(apt, 'none'),
    'APT::Default-Release': '',
    'Acquire::Languages': 'none',
  }).map(([option, value]) => `${option} "${value}";`);
  // The system's hooks would clean the system's cache.
  const config = join(apt, 'apt.conf');
  const hooks = ['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'];
  writeFileSync(
    config,
    [...options, ...hooks.map((hook) => `#clear APT::Update::${hook};`), ''].join('\n'),
  );

  const aptGet = (...args) => run('apt-get', ['-qq', '--config-file', config, ...args]);
  await aptGet('update', '--error-on=any');
  await aptGet('install', '--download-only', '--no-install-recommends', name);
  for (const file of readdirSync(archives).filter((file) => file.endsWith('.deb'))) {
    await run('dpkg-deb', ['--extract', join(archives, file), join(folder, 'root')]);
  }
  rmSync(apt, { recursive: true });
}

/** `DEBIAN_MIRROR`, or else the mirror that this machine's apt uses. */
function mirror() {
  if (!existsSync(KEYRING)) {
    throw new ScriptError(
      'The servers of the matrix need apt and the package debian-archive-keyring. Run it on Debian, or in a Debian container.',
    );
  }
  const sources = outputOf('apt-get', [
    'indextargets',
    '--no-release-info',
    '--format',
    '$(REPO_URI)',
  ]);
  const found =
    process.env.DEBIAN_MIRROR ?? sources.split('\n').find((url) => url.endsWith('/debian/'));
  if (found) return found;
  throw new ScriptError('apt knows no Debian mirror. Name one in DEBIAN_MIRROR.');
}

function writeLauncher(product, folder) {
  const root = join(folder, 'root');
  // It is one program, which decides by its own name what to be.
  const server = join(root, `usr/bin/${product}-server`);
  copyFileSync(join(root, `usr/bin/${product}-check-rdb`), server);
  const libraries = ['lib', 'usr/lib']
    .map((parent) => join(root, parent))
    .filter((parent) => existsSync(parent))
    .flatMap((parent) => entriesOf(parent, /-linux-gnu/));
  const [loader] = libraries.flatMap((parent) => entriesOf(parent, /^ld-linux/));
  const command = [loader, '--library-path', libraries.join(':'), server].map(shellWord).join(' ');
  const launcher = join(folder, 'bin/redis-server');
  mkdirSync(join(folder, 'bin'));
  // Debian's Redis 6.0 loads cjson as a module of Lua.
  const modules = shellWord(libraries.map((parent) => `${parent}/lua/5.1/?.so`).join(';'));
  writeFileSync(launcher, `#!/bin/sh\nLUA_CPATH=${modules} exec ${command} "$@"\n`, {
    mode: 0o755,
  });
  return launcher;
}

function entriesOf(folder, pattern) {
  return readdirSync(folder)
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));
}

function shellWord(text) {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
