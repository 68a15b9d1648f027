// Proves the package as users get it, outside the checkout and against real servers: packed, in an
// app of each supported kind, and from git. The git install is of the last commit.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { loadDevServers } from '../../../../scripts/setup/builds.mjs';
import { main, ROOT, run, runTool, ScriptError } from '../../../../scripts/shell.mjs';

const CONSUMERS = ['nest12-esm', 'nest11-cjs'];
const { name, version, peerDependenciesMeta } = JSON.parse(
  await readFile(join(ROOT, 'package.json'), 'utf8'),
);
const OPTIONAL_PEERS = Object.keys(peerDependenciesMeta);

async function pack(workspace) {
  await run('npm', ['pack', '--loglevel=warn', '--pack-destination', workspace]);
  const tarball = join(workspace, `${name}-${version}.tgz`);
  await runTool('publint', ['run', tarball, '--strict']);
  await runTool('attw', [tarball, '--format', 'table-flipped']);
  return tarball;
}

async function proveInstall(consumer, source, project, servers) {
  await cp(join(import.meta.dirname, consumer), project, { recursive: true });
  await cp(join(import.meta.dirname, 'app'), join(project, 'src'), { recursive: true });
  const title = `${consumer}, with ${source}`;
  const env = { ...process.env, ...servers };

  /** Proofs run side by side, so a command's output is kept, and shown if it fails. */
  async function npm(...args) {
    const child = spawn('npm', args, { cwd: project, env, stdio: ['ignore', 'pipe', 'pipe'] });
    const [[code], ...output] = await Promise.all([
      once(child, 'exit'),
      text(child.stdout),
      text(child.stderr),
    ]);
    if (code === 0) return output.join('');
    throw new ScriptError(`${output.join('')}\nFailed in ${title}: npm ${args.join(' ')}`);
  }

  await npm('install', '--prefer-offline', source);
  const unasked = OPTIONAL_PEERS.filter((peer) => existsSync(join(project, 'node_modules', peer)));
  assert.deepEqual(unasked, []);
  await npm('test');
  assert.match(await npm('exec', '--no', '--', name, '--help'), /release/);
  await npm('run', 'add-optional-peers');
  await npm('run', 'load-add-ons');
  console.log(`Works: ${title}`);
}

/** Waits for all, even after a failure, so that nothing is removed from under a running one. */
async function sideBySide(proofs) {
  await Promise.allSettled(proofs);
  await Promise.all(proofs);
}

await main(async () => {
  const { openDirectory, startPostgres, startRedis } = await loadDevServers();
  const workspace = await openDirectory();
  const [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
  const servers = { REDIS_URL: redis.url, DATABASE_URL: postgres.url };
  try {
    const prove = (consumer, kind, source) =>
      proveInstall(consumer, source, join(workspace.path, `${consumer}-${kind}`), servers);
    await sideBySide([
      prove(CONSUMERS[0], 'git', `git+${pathToFileURL(ROOT).href}`),
      pack(workspace.path).then((tarball) =>
        sideBySide(CONSUMERS.map((consumer) => prove(consumer, 'pack', tarball))),
      ),
    ]);
  } finally {
    await Promise.all([redis.stop(), postgres.stop()]);
    await workspace.release();
  }
});
