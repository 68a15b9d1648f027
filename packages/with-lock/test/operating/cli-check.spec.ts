import { describe, expect, it } from '@jest/globals';
import { errorReply, freePort, type Rewrite, startCluster, startProxy } from '@app/dev-servers';
import { startRedis, startReplica, startSentinel, waitFor } from '@app/dev-servers';
import { bootOnRedis, forTest, bootStraggler } from './support/apps.js';
import { cli, expectRefusal } from './support/cli.js';

const NAMES = ['version', 'scripts', 'wake-ups', 'rights', 'eviction', 'replicas', 'round trip'];

/** Gives the exit code, the worst status, and each check as `status: detail fix`. */
async function check(url: string, ...args: string[]) {
  const { code, stdout } = await cli(['check', '--json', '--url', url, ...args]);
  const { status, checks } = JSON.parse(stdout) as {
    status: string;
    checks: { name: string; status: string; detail: string; fix?: string }[];
  };
  expect(stdout).not.toContain('secret');
  expect(checks.filter((one) => (one.status === 'ok') === (one.fix !== undefined))).toEqual([]);
  const lines = checks.map((one) => [one.name, `${one.status}: ${one.detail} ${one.fix}`]);
  return { code, status, ...Object.fromEntries(lines) };
}

async function urlOfUserWithout(...rights: string[]) {
  const redis = await forTest(startRedis());
  await redis.call('ACL', 'SETUSER', 'ann', 'on', '>secret', '~*', '&*', '+@all', ...rights);
  return `redis://ann:secret@127.0.0.1:${redis.port}`;
}

async function urlBehind(rewrite: Rewrite) {
  const proxy = await forTest(startProxy((await forTest(startRedis())).port));
  proxy.rewrite(rewrite);
  return proxy.url;
}

describe('check', () => {
  it('prints a line for each subject, and leaves no lock behind', async () => {
    const redis = await forTest(startRedis({ password: 'secret' }));
    const { code, stdout } = await cli(['check'], { REDIS_URL: redis.url });
    expect(stdout.trimEnd().split('\n')).toEqual(
      NAMES.map((name) => expect.stringMatching(new RegExp(`^ok +${name} +\\S`))),
    );
    expect(code).toBe(0);
    expect((await cli(['list', '--json'], { REDIS_URL: redis.url })).stdout).toBe('[]\n');
  });

  it('takes a lock on each primary of a Cluster, and names what one of them weakens', async () => {
    const { servers } = await forTest(startCluster({ replicas: 0 }));
    await servers[2]!.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    expect(await check(servers[0]!.url)).toMatchObject({
      code: 1,
      eviction: expect.stringMatching(/^weak: .*hash tag/),
      rights: expect.stringMatching(/^ok/),
      version: expect.stringContaining('on 3 primaries'),
    });
    for (const server of servers) {
      expect(await server.call('INFO', 'commandstats')).toContain('cmdstat_set:');
    }
  });

  it('goes through the Sentinels, and names the right that only they need', async () => {
    const { servers, sentinels } = await forTest(
      startSentinel({ replicas: 0, password: 'secret' }),
    );
    await servers[0]!.call('ACL', 'SETUSER', 'default', '-wait');
    expect(await check(`redis://:secret@127.0.0.1:${sentinels[0]!.port}`)).toMatchObject({
      scripts: expect.stringMatching(/^ok/),
      rights: expect.stringMatching(/^weak: .*refuses WAIT/),
    });
  });

  it("says that an app's grace is running, waits for it, and costs no holder its key", async () => {
    const redis = await forTest(startRedis());
    const cutOff = await bootStraggler(redis);
    const { locks, logs } = await bootOnRedis({ redis: redis.url, restartGrace: 15_000 });
    const held = await locks.acquire('key');
    cutOff();
    await redis.restart();
    await waitFor(() => logs.some((line) => line.includes('restartGrace')), 'the grace');
    expect(await cli(['check', '--url', redis.url])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/grants no lock for up to \d+ ms more\. Waiting/),
    });
    await held.release();
  });

  it('exits with 1, and gives the fix, for each promise that is weakened', async () => {
    expect(await check(await urlOfUserWithout('-publish', '-info'))).toMatchObject({
      code: 1,
      status: 'weak',
      scripts: expect.stringMatching(/^ok/),
      'wake-ups': expect.stringMatching(/^weak: .*refuses PUBLISH.*Allow PUBLISH/),
      rights: expect.stringMatching(/^weak: .*INFO.*ACL rule/),
    });
  });

  it('notices wake-ups that are allowed but never arrive', async () => {
    const url = await urlBehind(([name]) =>
      name === 'subscribe' ? ['subscribe', 'elsewhere'] : undefined,
    );
    expect(await check(url)).toMatchObject({
      code: 1,
      'wake-ups': expect.stringMatching(/^weak: .*never came/),
    });
  });

  it('exits with 3, and gives the fix, where no lock can be taken', async () => {
    expect(await check(await urlOfUserWithout('resetkeys', '~other:*'))).toMatchObject({
      code: 3,
      status: 'failed',
      scripts: expect.stringMatching(/^failed: NOPERM.*ACL rule/),
      'wake-ups': expect.stringContaining('Not tried'),
    });
  });

  it('gives the fix for a full server, and for a missing replica', async () => {
    const redis = await forTest(startRedis());
    expect(await check(redis.url, '--confirm-replicas', '1', '--timeout', '1s')).toMatchObject({
      scripts: expect.stringMatching(/^failed: 0 of 1.*bring back the replicas/),
    });
    await redis.call('CONFIG', 'SET', 'maxmemory', '1');
    expect(await check(redis.url, '--timeout', '1s')).toMatchObject({
      scripts: expect.stringMatching(/^failed: OOM.*raise maxmemory/),
    });
  });

  it('fails a server that is too old', async () => {
    const url = await urlBehind(([name]) => {
      if (name === 'info') return ['ECHO', 'redis_version:5.0.14\r\n'];
      return name === 'HELLO' ? errorReply("ERR unknown command 'HELLO'") : undefined;
    });
    expect(await check(url)).toMatchObject({
      code: 3,
      version: expect.stringMatching(/^failed: Redis 5\.0\.14.*6\.0 or later/),
    });
  });

  it('names the eviction policy, and holds the replicas against --confirm-replicas', async () => {
    const redis = await forTest(startRedis({ args: ['--maxmemory-policy', 'allkeys-lru'] }));
    await forTest(startReplica(redis));
    expect(await check(redis.url, '--confirm-replicas', '1')).toMatchObject({
      scripts: expect.stringMatching(/^ok/),
      eviction: expect.stringMatching(/^ok: allkeys-lru.*pause/),
      replicas: expect.stringMatching(/^ok: 1\./),
    });
    expect(await check(redis.url, '--confirm-replicas', '2', '--timeout', '1s')).toMatchObject({
      code: 3,
      replicas: expect.stringMatching(/^failed: .*lower confirmReplicas/),
    });
  });

  it('is one line of error for a server that is away, or a wrong flag', async () => {
    const url = ['--url', `redis://:secret@127.0.0.1:${await freePort()}`];
    await expectRefusal(cli(['check', ...url]), 3, 'ECONNREFUSED');
    await expectRefusal(
      cli(['check', ...url, '--confirm-replicas', 'all']),
      2,
      '--confirm-replicas must be',
    );
  });
});
