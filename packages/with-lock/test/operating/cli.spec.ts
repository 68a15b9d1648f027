import { once } from 'node:events';
import { hostname } from 'node:os';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { freePort, type RedisServer, startRedis, waitFor } from '@app/dev-servers';
import fc from 'fast-check';
import { LockLostError, WithLock } from 'nestjs-with-lock';
import { readEscaped, showText, toJson } from '../../src/cli/common/escaping.js';
import { latch, queued, sleep, times } from '../support/observe.js';
import { afterTest, bootOnRedis, nothing } from './support/apps.js';
import { cli, expectRefusal, listedKeys, startCli } from './support/cli.js';

/** A holder on a loaded machine must not pass for a frozen one. */
const PATIENT = ['--timeout', '60s'];

let redis: RedisServer;
let env: NodeJS.ProcessEnv;

beforeAll(async () => {
  redis = await startRedis({ password: 'secret/@', args: ['--enable-debug-command', 'yes'] });
  env = { REDIS_URL: redis.url };
});
beforeEach(() => redis.call('FLUSHALL'));
afterAll(() => redis.stop());

describe('list', () => {
  it('prints a sorted table whose columns no key can shift', async () => {
    await redis.call('SET', 'lock:残高:😀', 'wl:web-1:42:x:1', 'PX', 99_000);
    await redis.call('SET', 'lock:a\n\u001b[2J', 'wl:a-much-longer-host:7:x:1', 'PX', 99_000);
    await redis.call('SET', 'lock:foreign', "another client's secret");
    await redis.call('SET', 'cache:1', 'not a lock');
    const { code, stdout } = await cli(['list'], env);
    expect(code).toBe(0);
    expect(stdout.replaceAll(/\d\d\.\d s/g, '99.0 s').split('\n')).toEqual([
      'HOLDER                METHOD     HELD FOR  EXPIRES IN  WAITING  KEY',
      'a-much-longer-host:7  NO ANSWER         -      99.0 s        -  "a\\n\\u001b[2J"',
      'unknown               -                 -       never        -  foreign',
      'web-1:42              NO ANSWER         -      99.0 s        -  残高:😀',
      '',
    ]);
  });

  it('keeps to its pattern and its prefix, and --url outranks REDIS_URL', async () => {
    await redis.call('MSET', 'app[1]:a:1', '', 'app[1]:b:1', '', 'app1:a:2', '', 'lock:a:3', '');
    const args = ['a:*', '--prefix', 'app[1]:', '--url', redis.url];
    expect(await listedKeys(args, { REDIS_URL: 'not a URL' })).toEqual(['a:1']);
  });

  it('succeeds when nothing is held', async () => {
    expect(await listedKeys([], env)).toEqual([]);
    const stderr = 'No held lock matches "*" under the prefix "lock:".\n';
    expect(await cli(['list'], env)).toEqual({ code: 0, stdout: '', stderr });
  });

  it('gives each of many keys once, without the command KEYS', async () => {
    await redis.call('DEBUG', 'POPULATE', 10_001, 'lock:key');
    await redis.call('CONFIG', 'RESETSTAT');
    const keys = await listedKeys([], env);
    expect([keys.length, new Set(keys).size]).toEqual([10_001, 10_001]);
    expect(await redis.call('INFO', 'commandstats')).not.toContain('cmdstat_keys');
  });

  it('stops scanning, in silence, when its reader has gone', async () => {
    await redis.call('DEBUG', 'POPULATE', 50_000, 'lock:key');
    await redis.call('CONFIG', 'RESETSTAT');
    const { stdout, ended } = startCli(['list'], env);
    stdout.destroy();
    expect(await ended).toEqual({ code: 0, stderr: '' });
    const stats = String(await redis.call('INFO', 'commandstats'));
    expect(Number(/cmdstat_pttl:calls=(\d+)/.exec(stats)![1])).toBeLessThan(25_000);
  });
});

it('show names the holder and the waiters, and release tells the one and wakes the other', async () => {
  const first = await bootOnRedis({ redis: redis.url, ttl: 120_000 });
  const second = await bootOnRedis({ redis: redis.url, wait: Infinity });
  const { signal } = await first.locks.acquire('key');
  const told = once(signal, 'abort');
  const waiter = second.locks.withLock('key', () => 'ran');
  await waitFor(async () => (await first.locks.inspect('key'))?.waitingProcesses, 'a waiter');

  expect(JSON.parse((await cli(['show', 'key', '--json', ...PATIENT], env)).stdout)).toEqual({
    key: 'key',
    holder: `${hostname()}:${process.pid}`,
    expiresIn: expect.any(Number),
    waitingProcesses: 1,
    mode: 'exclusive',
    limit: 1,
    holders: [
      {
        holder: `${hostname()}:${process.pid}`,
        expiresIn: expect.any(Number),
        weight: 1,
        status: 'working',
        method: 'acquire',
        heldFor: expect.any(Number),
        waitingCalls: 0,
      },
    ],
  });
  const released = await cli(['release', 'key'], env);
  expect(released).toEqual({ code: 0, stdout: 'Released "key".\n', stderr: '' });
  await told;
  expect(signal.reason).toBeInstanceOf(LockLostError);
  expect(await waiter).toBe('ran');
});

describe('what holders say of themselves', () => {
  const cellsOf = (table: string) =>
    table
      .trimEnd()
      .split('\n')
      .map((row) => row.split(/ {2,}/));

  it('is the method, its time, and the calls that wait in its process, with names as text', async () => {
    const { locks } = await bootOnRedis({ redis: redis.url, wait: Infinity });
    const other = await bootOnRedis({ redis: redis.url, wait: Infinity });
    const stuck = latch();
    class Points {
      @WithLock('balance <id>')
      earn(id: number) {
        return stuck.opened.then(() => id);
      }
    }
    const points = locks.bind(new Points());
    const flight = { singleFlight: true, name: 'a\n\u001b[2J' };
    const calls = [
      ...times(41, () => points.earn(7)),
      ...times(4, () => locks.withLock('flight', () => stuck.opened, flight)),
      locks.scope(() => locks.withLock('kept', nothing).then(() => stuck.opened)),
      locks.withLock('reserved', nothing, { minHold: 60_000 }),
    ];
    await calls.at(-1);
    calls.push(other.locks.withLock('balance 7', nothing));
    await queued(locks, 'balance 7');
    await locks.acquire('overran', { maxHold: 1, ttl: 60_000 });
    await sleep(1000);

    const { stdout, stderr } = await cli(['list', ...PATIENT], env);
    const aSecondOrMore = expect.stringMatching(/^[1-9]\d*\.\d s$/);
    expect(cellsOf(stdout).map(([, method, held, , ...rest]) => [method, held, ...rest])).toEqual([
      ['METHOD', 'HELD FOR', 'WAITING', 'KEY'],
      ['Points.earn', aSecondOrMore, '40 + 1 process', '"balance 7"'],
      ['"withLock (a\\n\\u001b[2J)"', aSecondOrMore, '3', 'flight'],
      ['withLock', aSecondOrMore, '0', 'kept'],
      ['(has ended)', '-', '0', 'overran'],
      ['(no work)', '-', '-', 'reserved'],
    ]);
    expect(stderr).toBe('');
    stuck.open();
    await Promise.all(calls);
  });

  it('takes one question to a silent holder of 10,001 keys, and is still had from the others', async () => {
    const { locks } = await bootOnRedis({ redis: redis.url });
    await locks.acquire('live');
    const fill = "for n = 1, 10001 do redis.call('SET', 'lock:' .. n, 'wl:gone:1:x:' .. n) end";
    await redis.call('EVAL', fill, 0);
    await redis.call('CONFIG', 'RESETSTAT');
    const { stdout, stderr } = await cli(['list', '--timeout', '15s'], env);
    const methods = cellsOf(stdout).map(([, method]) => method);
    expect(methods.filter((method) => method === 'NO ANSWER')).toHaveLength(10_001);
    expect(methods).toContain('acquire');
    expect(stderr).toMatch(/^NO ANSWER: .*frozen.*older than 0\.4.*\n$/);
    // The command's own trials of PUBLISH make two, and the live holder's question and answer two more.
    expect(await redis.call('INFO', 'commandstats')).toContain('cmdstat_publish:calls=5,');
  });

  it('is left out, and no holder is called silent, where the user may not publish', async () => {
    const { locks } = await bootOnRedis({ redis: redis.url });
    await locks.acquire('key');
    await redis.call('ACL', 'SETUSER', 'bob', 'on', '>secret', '~*', '&*', '+@all', '-publish');
    const url = `redis://bob:secret@127.0.0.1:${redis.port}`;
    const { code, stdout, stderr } = await cli(['show', 'key', '--url', url]);
    expect([code, cellsOf(stdout)[1]![1]]).toEqual([0, '-']);
    expect(stderr).toContain('Holders were not asked');
  });

  it('costs a holder nothing if a question or an answer is malformed', async () => {
    const { locks } = await bootOnRedis({ redis: redis.url });
    const held = await locks.acquire('key');
    const channel = `lock:${String(await redis.call('GET', 'lock:key')).replace(/:\w+$/, '')}`;
    const messages = [
      '?',
      '?null',
      '?{"from":"wl:a","leases":7}',
      '?{"from":"wl:a","leases":[0,null]}',
      '=[]',
    ];
    for (const message of messages) expect(await redis.call('PUBLISH', channel, message)).toBe(1);
    await locks.withLock('other', nothing);
    await expect(held.release()).resolves.toBeUndefined();
  });
});

it('show and release know an id in any letter case', async () => {
  const held = 'user:507F1f77BCF86CD799439011';
  const { locks } = await bootOnRedis({ redis: redis.url });
  await (await locks.acquire(held)).detach(60_000);
  expect((await cli(['show', held.replace('1f', '1F')], env)).stdout).toContain('detached');
  expect((await cli(['release', held.toLowerCase()], env)).stdout).toContain('Released');
  expect(await listedKeys([], env)).toEqual([]);
});

it('a shared key has a row for each holder, and release takes it from all', async () => {
  const [first, second] = [
    await bootOnRedis({ redis: redis.url }),
    await bootOnRedis({ redis: redis.url }),
  ];
  const holders = [
    await first.locks.acquire('quota', { limit: 10, weight: 4 }),
    await second.locks.acquire('quota', { limit: 10 }),
  ];
  await first.locks.acquire('catalog', { mode: 'shared' });
  const rows = (await cli(['list'], env)).stdout.trimEnd().split('\n');
  expect(rows.map((row) => row.split(/ {2,}/).slice(-2))).toEqual([
    ['TAKES', 'KEY'],
    ['shared', 'catalog'],
    ['4 of 10', 'quota'],
    ['1 of 10', 'quota'],
  ]);
  const told = holders.map(({ signal }) => once(signal, 'abort'));
  expect((await cli(['release', 'quota'], env)).code).toBe(0);
  await Promise.all(told);
});

it('looking at locks stores nothing', async () => {
  await Promise.all([cli(['list'], env), cli(['show', 'key'], env)]);
  expect(await redis.call('KEYS', '*')).toEqual([]);
});

it('a key that is not held is exit code 1', async () => {
  const [shown, released] = await Promise.all([
    cli(['show', 'key'], env),
    cli(['release', 'key', '--json'], env),
  ]);
  const stderr = 'Nobody holds "key" under the prefix "lock:".\n';
  expect(shown).toEqual({ code: 1, stdout: '', stderr });
  expect(released).toEqual({ code: 1, stdout: '{"key":"key","released":false}\n', stderr: '' });
});

it('--escaped names a key as the table shows it, and without it a key is taken as written', async () => {
  const shown = String.raw`"a\u0000\n\u{202e}"`;
  await redis.call('MSET', 'lock:a\0\n\u202e', '', `lock:${shown}`, '');
  expect((await cli(['release', '--escaped', shown], env)).code).toBe(0);
  expect(await redis.call('KEYS', 'lock:*')).toEqual([`lock:${shown}`]);
  expect((await cli(['release', shown], env)).code).toBe(0);
});

it('any key is shown without invisible characters, and can be read back', () => {
  const awkward = ['"', '\\', 'u{1b}', ' ', '\n', '\u009b', '\u202e', '\u{e0001}', '😀', 'a'];
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...awkward), minLength: 1 }), (key) => {
      expect(showText(key) + toJson(key)).not.toMatch(/\p{C}/u);
      expect([readEscaped(showText(key)), JSON.parse(toJson(key))]).toEqual([key, key]);
    }),
    { seed: 6 },
  );
});

it('--help needs no server', async () => {
  const stdout = expect.stringMatching(/^Usage: .*release <key>.*Exit codes/s);
  expect(await cli(['--help'])).toEqual({ code: 0, stdout, stderr: '' });
});

it.each([
  [['list'], 'Name a server with --url or REDIS_URL'],
  [['redis://:secret@127.0.0.1'], 'Give a command'],
  [['release', 'a', 'b'], 'release takes one key'],
  [['list', '--force'], "Unknown option '--force'"],
  [['list', '--url', 'redis://127.0.0.1:1/secret@127.0.0.1'], 'percent-encoded'],
])('%j is exit code 2', (args, words) => expectRefusal(cli(args), 2, words));

describe('one line, without the password, and exit code 3 tell of', () => {
  const listAt = (login: string, port: number) =>
    cli(['list', '--url', `redis://${login}127.0.0.1:${port}`]);

  it('an absent Redis', async () =>
    expectRefusal(listAt(':secret@', await freePort()), 3, 'ECONNREFUSED'));

  it('a wrong password', () => expectRefusal(listAt(':no-secret@', redis.port), 3, 'WRONGPASS'));

  it('a missing password', () => expectRefusal(listAt('', redis.port), 3, 'needs a password'));

  it('a user who may not run scripts', async () => {
    await redis.call('ACL', 'SETUSER', 'ann', 'on', '>secret', '~*', '+@all', '-@scripting');
    const url = `redis://ann:secret@127.0.0.1:${redis.port}`;
    await expectRefusal(cli(['show', 'key', '--url', url]), 3, 'NOPERM');
  });

  it('a frozen Redis', async () => {
    redis.freeze();
    afterTest(() => redis.thaw());
    await expectRefusal(cli(['list', '--timeout', '200'], env), 3, `127.0.0.1:${redis.port}`);
  });
});
