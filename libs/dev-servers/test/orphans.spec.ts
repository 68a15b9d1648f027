import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { build } from 'esbuild';
import { openDirectory, startNodeProcess, waitFor } from '../src/index.js';

const OWNER = `
  import { startPostgres, startRedis } from '../src/index.js';
  (async () => {
    const [redis, postgres] = [await startRedis(), await startPostgres()];
    const [, directory] = await redis.call('CONFIG', 'GET', 'dir');
    redis.freeze();
    console.log(JSON.stringify({ ports: [redis.port, postgres.port], directory }));
  })();
`;

async function isListening(port: number) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

it('leaves no server and no directory behind when their owner is killed', async () => {
  const workspace = await openDirectory();
  const entry = join(workspace.path, 'owner.cjs');
  const stdin = { contents: OWNER, resolveDir: import.meta.dirname };
  await build({ stdin, outfile: entry, bundle: true, platform: 'node' });
  const owner = startNodeProcess(entry);
  const { ports, directory } = JSON.parse((await owner.waitForOutput(/{.*}\n/))[0]);
  const remains = async () => [
    ...(await Promise.all(ports.map(isListening))),
    existsSync(directory),
  ];
  expect(await remains()).toEqual([true, true, true]);

  await owner.stop('SIGKILL');

  await waitFor(async () => !(await remains()).includes(true), 'all to be gone');
  await workspace.release();
}, 60_000);
