// Proves the package as users get it: packed and from git, installed outside the checkout, in an
// app of each supported kind, against a real Redis. The git install is of the last commit.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { loadDevServers } from '../../../../scripts/setup/builds.mjs';
import { main, ROOT, run, runTool } from '../../../../scripts/shell.mjs';

const CONSUMERS = ['nest12-esm', 'nest11-cjs'];
const { name, version, peerDependenciesMeta } = JSON.parse(
  await readFile(join(ROOT, 'package.json'), 'utf8'),
);
const OPTIONAL_PEERS = Object.keys(peerDependenciesMeta);

async function pack(workspace) {
  await run('npm', ['pack', '--loglevel=warn', '--pack-destination', workspace]);
  const tarball = join(workspace, `${name}-${version}.tgz`);
  await runTool('publint', ['run', tarball, '--strict']);
  await runTool('attw', [tarball]);
  return tarball;
}

async function proveInstall(consumer, source, project, redis) {
  console.log(`\n-- ${consumer}, with ${source}`);
  await cp(join(import.meta.dirname, consumer), project, { recursive: true });
  await cp(join(import.meta.dirname, 'app'), join(project, 'src'), { recursive: true });
  const options = { cwd: project, env: { ...process.env, REDIS_URL: redis.url } };

  await run('npm', ['install', '--prefer-offline', source], options);
  for (const peer of OPTIONAL_PEERS) {
    assert(
      !existsSync(join(project, 'node_modules', peer)),
      `${peer} came without being asked for`,
    );
  }
  await run('npm', ['test'], options);
  assert.match(String(execFileSync('npx', ['--no', '--', name, '--help'], options)), /release/);
}

await main(async () => {
  const { openDirectory, startRedis } = await loadDevServers();
  const workspace = await openDirectory();
  const redis = await startRedis();
  try {
    const sources = { pack: await pack(workspace.path), git: `git+${pathToFileURL(ROOT)}` };
    for (const consumer of CONSUMERS) {
      for (const [kind, source] of Object.entries(sources)) {
        await proveInstall(consumer, source, join(workspace.path, `${consumer}-${kind}`), redis);
      }
    }
  } finally {
    await redis.stop();
    await workspace.release();
  }
});
