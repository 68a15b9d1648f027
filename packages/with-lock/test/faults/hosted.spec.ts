import { createHash } from 'node:crypto';
import { errorReply, startProxy, waitFor, type Rewrite } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import keySlot from 'cluster-key-slot';
import { isScript } from '../support/commands.js';
import { isFree, times, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { AppOptions } from '../support/stage.js';
import { single } from '../support/topologies.js';
import { expectWakeUps } from '../support/wake-ups.js';

const unknown =
  (...names: string[]): Rewrite =>
  ([name]) =>
    names.includes(name!.toUpperCase()) ? errorReply(`ERR unknown command '${name}'`) : undefined;

/** A proxy that hides the shards, and refuses a script whose keys are on several. */
const sharded: Rewrite = ([name, , count, ...args]) => {
  if (!/^eval/i.test(name!)) return undefined;
  const slots = new Set(args.slice(0, Number(count)).map((key) => keySlot(key)));
  if (slots.size <= 1) return undefined;
  return errorReply("CROSSSLOT Keys in request don't hash to the same slot");
};

describe('what hosted services do, as their docs describe it', () => {
  const stage = new RedisStage(single);

  async function appBehind(rewrite: Rewrite, options: AppOptions = {}) {
    const proxy = await startProxy(stage.topology.server.port);
    stage.afterTest(() => proxy.stop());
    proxy.rewrite(rewrite);
    return stage.app({ redis: proxy.url, ...options });
  }

  async function configure(name: string, value: number) {
    const [, before] = (await stage.topology.server.call('CONFIG', 'GET', name)) as string[];
    const admin = stage.client();
    await admin.config('SET', name, value);
    stage.afterTest(() => admin.config('SET', name, before!));
    return admin;
  }

  it('locks and wakes waiters with no HELLO, CLIENT, CONFIG or SCRIPT', async () => {
    const rewrite = unknown('HELLO', 'CLIENT', 'CONFIG', 'SCRIPT');
    await expectWakeUps(await appBehind(rewrite), await appBehind(rewrite));
    expect(stage.logs).toEqual([]);
  });

  it('locks where INFO shows no real server and no eviction policy', async () => {
    const info = 'redis_version:7.1\r\nrun_id:0\r\nrole:master\r\n';
    const rewrite: Rewrite = ([name]) => (/^info$/i.test(name!) ? ['ECHO', info] : undefined);
    await expectWakeUps(await appBehind(rewrite), await appBehind(rewrite));
  });

  it('asks for a hash tag behind a proxy that hides the shards, and works with one', async () => {
    const untagged = await appBehind(sharded);
    expect(await unavailability(untagged.tryAcquire('key'))).toMatch(/hash tag in the.*prefix/);
    const options = { prefix: '{lock}:' };
    await expectWakeUps(await appBehind(sharded, options), await appBehind(sharded, options));
  });

  it('polls, and names the hash tag, where a script may publish only in the slot of its keys', async () => {
    const sources = new Map<string, string>();
    const withoutPublish: Rewrite = (command) => {
      if (!isScript(command)) return undefined;
      const [, script, ...rest] = command as string[];
      const source = sources.get(script!) ?? script!;
      sources.set(createHash('sha1').update(source, 'latin1').digest('hex'), source);
      return ['EVAL', source.replaceAll("'PUBLISH'", "'REFUSED'"), ...rest];
    };
    await expectWakeUps(await appBehind(withoutPublish), await appBehind(withoutPublish));
    expect(stage.logs).toEqual(times(2, () => expect.stringMatching(/publish.*hash tag.*poll/)));
  });

  it('logs nothing when the server closes idle connections', async () => {
    // With no grace it sends no heartbeats, as an app that has long been idle.
    const locks = await stage.app({ restartGrace: 0 });
    const admin = await configure('timeout', 1);
    const received = async () =>
      Number(/total_connections_received:(\d+)/.exec(await admin.info('stats'))![1]);
    const before = await received();
    await waitFor(async () => (await received()) > before, 'the idle app to reconnect');
    expect(await isFree(locks, 'key')).toBe(true);
    expect(stage.logs).toEqual([]);
  });

  it('logs one line, with the cause, while the server is at maxclients', async () => {
    const admin = await configure('maxclients', 1);
    const locks = await stage.app({ redisTimeout: 1000 });
    expect(await unavailability(locks.tryAcquire('key'))).toContain('max number of clients');
    expect(stage.logsLike(/^Redis/)).toEqual([
      'Redis is unreachable: ERR max number of clients reached',
    ]);
    await admin.config('SET', 'maxclients', 100);
    expect(await locks.withLock('key', () => 'served')).toBe('served');
  });

  it('polls, and says why, when maxclients leaves no room for the wake-ups', async () => {
    await configure('maxclients', 2);
    const locks = await stage.app();
    await waitFor(() => stage.logs.length > 0, 'a warning');
    expect(await isFree(locks, 'key')).toBe(true);
    expect(stage.logs).toEqual([expect.stringMatching(/wake-ups.*max number of clients.*poll/)]);
  });

  it('polls, and warns once, where PUBLISH is refused but SUBSCRIBE is not', async () => {
    const user = { username: stage.prefix, password: 'pw' };
    await stage.onPrimaries(
      'ACL',
      'SETUSER',
      user.username,
      ...'on >pw ~* &* +@all -publish'.split(' '),
    );
    await expectWakeUps(await stage.appWith(user), await stage.appWith(user));
    expect(stage.logs).toEqual(times(2, () => expect.stringMatching(/PUBLISH.*poll/)));
  });
});

describe('a server with no HRANDFIELD, as Redis 6.0 is', () => {
  const stage = new RedisStage(() =>
    single({ args: ['--rename-command', 'HRANDFIELD', '', '--maxmemory-policy', 'volatile-lru'] }),
  );

  it('grants locks, and sweeps away what dead processes have left', async () => {
    const backup = `${stage.prefix}\0ledger`;
    await stage.onPrimaries(
      'HSET',
      backup,
      ...times(600, (key) => [`dead:${key}`, '1 wl:a:1:b:0']).flat(),
    );
    await expectWakeUps(...(await stage.pair({ restartGrace: 1000 })));
    await waitFor(async () => Number(await stage.onPrimaries('HLEN', backup)) < 300, 'the sweep');
  });
});
