import { setTimeout as sleep } from 'node:timers/promises';
import { errorReply, startProxies, startRedis, waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { isLockScript } from '../support/commands.js';
import { isFree, times, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { sourceOf } from '../support/target.js';
import { cluster, single } from '../support/topologies.js';

const SHA = 'e0e1f9fabfc9d4800c877a703b823ac0578ff8db';
const READONLY = "READONLY You can't write against a read only replica.";

/** How an error from inside a script arrives: bare, from Redis 6.2, and from Redis 7 on. */
const inEveryForm = (error: string) => [
  error,
  `ERR Error running script (call to f_${SHA}): @user_script:1: @user_script: 1: -${error}`,
  `${error} script: ${SHA}, on @user_script:1.`,
];

const PASSING = [
  'LOADING Redis is loading the dataset in memory',
  'BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.',
  'NOSCRIPT No matching script. Please use EVAL.',
  'CLUSTERDOWN The cluster is down',
  'TRYAGAIN Multiple keys request during rehashing of slot',
  `ERR Script killed by user with SCRIPT KILL... script: ${SHA}, on @user_script:1.`,
  `ERR Error running script (call to f_${SHA}): @user_script:1: @user_script: 1: Lua script attempted to access a non local key in a cluster node`,
  'ERR Script attempted to execute a command while the cluster is down',
  'ERR Script attempted to access a slot not served',
  "ERR Unable to execute command 'set' in script because undeclared keys were accessed during rehashing of the slot",
  "ERR Can not execute a command 'set' while the cluster is down",
  'ERR Attempted to access a non local key in a cluster node',
];
const WRONG_SERVER = [
  ...inEveryForm(READONLY),
  "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
  'REDIRECT 127.0.0.1:1',
  'UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)',
  'NOAUTH Authentication required.',
  'ERR Protocol error: unauthenticated multibulk length',
];
const NO_WRITES = [
  "OOM command not allowed when used memory > 'maxmemory'.",
  'NOREPLICAS Not enough good replicas to write.',
  'MISCONF Errors writing to the AOF file: No space left on device',
].flatMap(inEveryForm);
const FINAL = [
  "NOPERM this user has no permissions to run the 'evalsha' command",
  "ERR ACL failure in script: User app has no permissions to run the 'set' command",
  'WRONGTYPE Operation against a key holding the wrong kind of value',
  "ERR unknown command 'evalsha'",
];

describe('an error reply to a script', () => {
  const stage = new RedisStage(single);

  async function appThatGets(error: string, options = {}) {
    const { locks, proxy } = await stage.proxiedApp({ ttl: 600_000, ...options });
    const failScripts = (count: number) =>
      proxy.rewrite((command) =>
        isLockScript(command) && count-- > 0 ? errorReply(error) : undefined,
      );
    return { locks, proxy, failScripts };
  }

  it('fails no later call, though an earlier one has yet to ask again', async () => {
    const { locks, failScripts } = await appThatGets(NO_WRITES[0]!);
    await locks.withLock('warm', () => {});
    failScripts(1);
    const waiter = locks.acquire('key');
    await unavailability(locks.acquire('key', { wait: 0 }));
    await sleep(10);
    // The waiter is served first, so the key is busy.
    expect(await locks.tryAcquire('key')).toBeNull();
    await (await waiter).release();
  });

  it.each(PASSING)('is waited out, even by a call that does not wait: %s', async (error) => {
    const { locks, failScripts } = await appThatGets(error);
    failScripts(1);
    const held = await locks.acquire('key', { wait: 0 });
    failScripts(1);
    await held.release();
    expect(await stage.command('EXISTS', 'key')).toBe(0);
  });

  it.each(WRONG_SERVER)('leads to a new connection at once: %s', async (error) => {
    const { locks, proxy, failScripts } = await appThatGets(error);
    const before = proxy.accepted;
    failScripts(1);
    expect(await isFree(locks, 'key')).toBe(true);
    expect(proxy.accepted).toBeGreaterThan(before);
    expect(stage.logsLike(/unreachable/)).toEqual([expect.not.stringContaining('running script')]);
  });

  it.each(NO_WRITES)('fails an acquire with its cause, and delays a release: %s', async (error) => {
    const { locks, failScripts } = await appThatGets(error);
    const held = await locks.acquire('key');
    failScripts(2);
    await held.release();
    expect(await stage.command('EXISTS', 'key')).toBe(0);
    failScripts(1);
    expect(await unavailability(locks.tryAcquire('key'))).toMatch(/^(OOM|NOREPLICAS|MISCONF) /);
  });

  it.each(FINAL)('is the cause of the failure, and the next call works: %s', async (error) => {
    const { locks, failScripts } = await appThatGets(error);
    failScripts(1);
    expect(await unavailability(locks.tryAcquire('key'))).toBe(error);
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it('leads to a new connection if it keeps coming, whatever it says', async () => {
    const successor = await startRedis();
    stage.afterTest(() => successor.stop());
    const { locks, proxy } = await stage.proxiedApp({ redisTimeout: 600, restartGrace: 0 });
    // Scripts that only read still succeed, as they do on a replica.
    await stage.onPrimaries('ACL', 'SETUSER', 'default', '-set');
    stage.afterTest(() => stage.onPrimaries('ACL', 'SETUSER', 'default', '+set'));
    proxy.targetPort = successor.port;
    expect(await locks.withLock('key', () => successor.call('EXISTS', `${stage.prefix}key`))).toBe(
      1,
    );
  });

  it('is one outage in the log, though each new connection works until its first script', async () => {
    const { locks, proxy, failScripts } = await appThatGets(READONLY, { redisTimeout: 1000 });
    const before = proxy.accepted;
    failScripts(Infinity);
    expect(await unavailability(locks.tryAcquire('key'))).toContain('READONLY');
    expect(proxy.accepted).toBeGreaterThan(before + 2);
    proxy.heal();
    await waitFor(() => stage.logsLike(/reachable again/).length > 0, 'the outage to end');
    expect(stage.logsLike(/^Redis is (un)?reachable/)).toEqual([
      `Redis is unreachable: ${READONLY}`,
      'Redis is reachable again.',
    ]);
  });
});

describe('a primary with too few replicas to write', () => {
  const stage = new RedisStage(single);
  const demand = (replicas: number) =>
    stage.onPrimaries('CONFIG', 'SET', 'min-replicas-to-write', replicas);
  const refusals = async () =>
    Number(
      /NOREPLICAS:count=(\d+)/.exec(String(await stage.onPrimaries('INFO', 'errorstats')))?.[1],
    );

  it('frees a released key as soon as it takes writes again', async () => {
    const locks = await stage.app({ ttl: 600_000 });
    const held = await locks.acquire('key');
    await demand(1);
    const released = held.release();
    await waitFor(async () => (await refusals()) > 0, 'the release to be refused');
    await demand(0);
    await released;
    await stage.until('key', 'free');
  });
});

describe('a Cluster node that is replaced under its address, while old sockets stay open', () => {
  const stage = new RedisStage(cluster);

  it('is reached again, though the old one redirects to that very address', async () => {
    const { set, servers } = stage.topology;
    const proxies = await startProxies(servers);
    stage.afterTest(() => proxies.stop());
    const redis = sourceOf(stage.topology.target(proxies));
    const locks = await stage.app({ redis, restartGrace: 0 });
    const former = await stage.primaryOf('key');
    await set.migrateSlot(`${stage.prefix}key`);
    const successor = await stage.primaryOf('key');
    // The two nodes swap addresses, so the socket to the key's address leads to its former owner.
    const [ofFormer, ofSuccessor] = [proxies.proxyOf(former), proxies.proxyOf(successor)];
    [ofFormer.targetPort, ofSuccessor.targetPort] = [successor.port, former.port];
    proxies.natMap[`127.0.0.1:${successor.port}`]!.port = ofFormer.port;
    proxies.natMap[`127.0.0.1:${former.port}`]!.port = ofSuccessor.port;
    expect(await locks.withLock('key', () => stage.command('EXISTS', 'key'))).toBe(1);
  });

  it('is told from a single Redis when its URL is given', async () => {
    const locks = await stage.app({ redis: stage.topology.servers[0]!.url, wait: 0 });
    const causes = await Promise.all(times(3, (n) => unavailability(locks.acquire(`key:${n}`))));
    for (const cause of causes) expect(cause).toContain('pass a Cluster instance');
  });
});
