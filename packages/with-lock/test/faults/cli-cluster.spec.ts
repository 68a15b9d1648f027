import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openDirectory, type RedisServerOptions, startRedis, waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { Redis, type RedisOptions } from 'ioredis';
import { type Invocation, readInvocation } from '../../src/cli/common/invocation.js';
import { openSession } from '../../src/cli/session.js';
import { afterTest, forTest } from '../operating/support/apps.js';

/** One node with all slots, which calls itself 127.0.0.1, and on which `lock:key` is held. */
async function clusterOfOne({ args = [], tls }: RedisServerOptions, client: RedisOptions) {
  const cluster = ['--cluster-enabled', 'yes', '--cluster-announce-ip', '127.0.0.1'];
  const { port } = await forTest(startRedis({ tls, args: [...cluster, ...args] }));
  const admin = new Redis({ host: '127.0.0.1', port, ...client });
  afterTest(() => admin.disconnect());
  await admin.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
  await waitFor(() => admin.set('lock:key', 'held'), 'the Cluster to serve');
  return port;
}

async function show(...args: string[]) {
  const session = await openSession(readInvocation(['show', 'key', ...args], {}) as Invocation);
  return session.admin.inspect('key').finally(() => session.close());
}

describe('the command line on a Cluster', () => {
  it("trusts a node that the slot map names by IP address, if it proves the URL's host", async () => {
    const directory = await openDirectory();
    afterTest(() => directory.release());
    const [file, key] = [join(directory.path, 'ca.pem'), join(directory.path, 'key.pem')];
    const request = 'req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=localhost'.split(' ');
    await promisify(execFile)('openssl', [...request, '-out', file, '-keyout', key]);
    const args = [
      '--tls-cluster',
      'yes',
      '--tls-cert-file',
      file,
      '--tls-key-file',
      key,
      '--tls-ca-cert-file',
      file,
    ];
    const tls = { ca: await readFile(file), servername: 'localhost' };
    const port = await clusterOfOne({ tls: true, args }, { tls });

    const at = (host: string) => ['--url', `rediss://${host}:${port}`, '--tls-ca', file];
    expect(await show(...at('localhost'))).toMatchObject({ key: 'key' });
    await expect(show(...at('127.0.0.1'))).rejects.toThrow('certificate');
    expect(await show(...at('127.0.0.1'), '--tls-servername', 'localhost')).toMatchObject({
      key: 'key',
    });
    await expect(show(...at('localhost'), '--tls-servername', 'other')).rejects.toThrow(
      'certificate',
    );
  });

  it("looks in the URL's database, or says that the Cluster has none", async () => {
    const setting = await (await forTest(startRedis())).call('CONFIG', 'GET', 'cluster-databases');
    // Valkey has databases on a Cluster from version 9.
    if ((setting as string[]).length > 0) {
      const port = await clusterOfOne({ args: ['--cluster-databases', '4'] }, { db: 2 });
      expect(await show('--url', `redis://127.0.0.1:${port}/2`)).toMatchObject({ key: 'key' });
    } else {
      const url = `redis://127.0.0.1:${await clusterOfOne({}, {})}/2`;
      await expect(show('--url', url, '--timeout', '1s')).rejects.toThrow('SELECT is not allowed');
    }
  });
});
