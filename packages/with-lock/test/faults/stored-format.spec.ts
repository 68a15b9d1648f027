// Processes of two releases share one Redis during a rolling deploy. Every name and value here is
// written out, so that a change which would make them misread each other fails.
import { once } from 'node:events';
import { waitFor } from '@app/dev-servers';
import { beforeEach, describe, expect, it } from '@jest/globals';
import { abortOf, fenceFrom, isFree, queued, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { cluster, single } from '../support/topologies.js';

const STATE = 'lock:\0state';
const BACKUP = 'lock:\0ledger';
const MEMBER_LIST = 'lock:\0roll';
const PROCESS = String.raw`wl:[\w.-]+:${process.pid}:[\w-]{8}`;
const OTHER_PROCESS = 'wl:web-1:4242:AbCd_-12';
const OTHER_TOKEN = `${OTHER_PROCESS}:1z`;
/** `undefined` leaves the prefix at its default. */
const defaults = { prefix: undefined, ttl: 600_000 };

const microsecondsIn = (milliseconds: number) => (Date.now() + milliseconds) * 1000;
const matching = (pattern: string) => expect.stringMatching(new RegExp(`^${pattern}$`));

describe('the stored format', () => {
  const stage = new RedisStage(single);
  const redis = (command: string, ...args: (string | number)[]) =>
    stage.topology.server.call(command, ...args);

  beforeEach(() => redis('FLUSHALL'));

  async function listenAsOtherProcess() {
    const subscriber = stage.client();
    await subscriber.subscribe(`lock:${OTHER_PROCESS}`);
    return { message: once(subscriber, 'message').then(([, message]) => message) };
  }

  describe('as it is written', () => {
    it('is a token under the key, and the highest reserved fence in the state', async () => {
      const { fence } = await (await stage.app(defaults)).acquire('balance:7');
      expect(((await redis('KEYS', '*')) as string[]).sort()).toEqual([
        BACKUP,
        MEMBER_LIST,
        STATE,
        'lock:balance:7',
      ]);
      expect(await redis('GET', 'lock:balance:7')).toEqual(matching(`${PROCESS}:[0-9a-z]+`));
      expect(await redis('HGETALL', STATE)).toEqual(['\0fence', matching(String.raw`\d{16}`)]);
      expect(Number(await redis('HGET', STATE, '\0fence'))).toBeGreaterThanOrEqual(fence);
      expect(Math.abs(fence - microsecondsIn(0))).toBeLessThan(10_000_000);
    });

    it('ends the token with a plus while only minHold keeps the key', async () => {
      const held = await (await stage.app(defaults)).acquire('key', { minHold: 60_000 });
      const token = (await redis('GET', 'lock:key')) as string;
      await held.release();
      expect(await redis('GET', 'lock:key')).toBe(`${token}+`);
    });

    it('queues a process behind the others, under the Redis key', async () => {
      const ahead = `${OTHER_PROCESS}=${microsecondsIn(60_000)}`;
      await redis('SET', 'lock:key', OTHER_TOKEN);
      await redis('HSET', STATE, '\0fence', 0, 'lock:key', ahead);
      const locks = await stage.app(defaults);
      locks.acquire('key').catch(() => undefined);
      await queued(locks, 'key', 2);
      const queue = await redis('HGET', STATE, 'lock:key');
      expect(queue).toEqual(matching(String.raw`${ahead} ${PROCESS}=\d{16}`));
      expect(await redis('PUBSUB', 'CHANNELS')).toEqual([matching(`lock:${PROCESS}`)]);
    });

    it('wakes the first waiter with a space and the Redis key', async () => {
      const held = await (await stage.app(defaults)).acquire('key');
      const { message } = await listenAsOtherProcess();
      await redis('HSET', STATE, 'lock:key', `${OTHER_PROCESS}=${microsecondsIn(60_000)}`);
      await held.release();
      expect(await message).toBe(' lock:key');
    });

    it('tells of a forced release with the token, a space and the Redis key', async () => {
      const { message } = await listenAsOtherProcess();
      await redis('SET', 'lock:key', OTHER_TOKEN);
      await (await stage.app(defaults)).forceRelease('key');
      expect(await message).toBe(`${OTHER_TOKEN} lock:key`);
    });

    it('bans the token of an unanswered request with an exclamation mark', async () => {
      await redis('SET', 'lock:key', OTHER_TOKEN);
      const { locks, proxy } = await stage.proxiedApp(defaults);
      const dropped = proxy.dropNextReply((request) => request.includes('lock:key'));
      await Promise.all([dropped, locks.tryAcquire('key')]);
      const queue = await redis('HGET', STATE, 'lock:key');
      expect(queue).toEqual(matching(String.raw`!${PROCESS}:[0-9a-z]+=\d{16}`));
    });

    it('lists the leases of a shared key in its string, each with its limit, version, end and weight', async () => {
      const locks = await stage.app(defaults);
      const lease = (label: string, weight: number) =>
        String.raw`${PROCESS}:[0-9a-z]+~${label}=\d{16}\*${weight}`;
      for (const weight of [2, 1]) await locks.acquire('limited', { limit: 5, weight });
      await locks.acquire('limited', { limit: 9 });
      await locks.acquire('read', { mode: 'shared' });
      const leases = `${lease('5~1', 3)} ${lease('9~0', 1)}`;
      expect(await redis('GET', 'lock:limited')).toEqual(matching(`shared 5 ${leases}`));
      expect(await redis('GET', 'lock:read')).toEqual(matching(`shared 0 ${lease('0~0', 1)}`));
    });

    it("leaves a detached key to its ticket's secret", async () => {
      const ticket = await (await (await stage.app(defaults)).acquire('key')).detach(60_000);
      const [secret, keys] = ticket.split('.');
      expect(await redis('GET', 'lock:key')).toBe(`ticket:${secret}`);
      expect(Buffer.from(keys!, 'base64url').toString()).toBe('["key"]');
    });

    it('copies each lease to the lease backup of a server that may evict', async () => {
      await redis('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
      stage.afterTest(() => redis('CONFIG', 'SET', 'maxmemory-policy', 'noeviction'));
      await (await stage.app(defaults)).acquire('key');
      const token = (await redis('GET', 'lock:key')) as string;
      expect(await redis('HGET', BACKUP, 'lock:key')).toEqual(
        matching(String.raw`\d{16} ${token}`),
      );
      expect([await redis('HGET', BACKUP, '\0since'), await redis('PTTL', BACKUP)]).toEqual([
        '0',
        -1,
      ]);
    });

    it('has the end of a grace in the state too', async () => {
      await stage.app({ ...defaults, restartGrace: 60_000 });
      const { proxy } = await stage.proxiedApp(defaults);
      proxy.refuse();
      await stage.topology.server.restart();
      const ends = String(await waitFor(() => redis('HGET', STATE, '\0grace'), 'the grace'));
      const { since, told } = JSON.parse(String(await redis('HGET', MEMBER_LIST, '\0head')));
      expect([+ends, told]).toEqual([(since + 60_000) * 1000, 60_000]);
    });

    it('has an entry on the member list for each app, and all else in its head', async () => {
      await stage.app({ ...defaults, restartGrace: 60_000 });
      const { '\0head': head, ...entries } = await stage.client().hgetall(MEMBER_LIST);
      expect(Object.entries(entries)).toEqual([
        [matching(PROCESS), matching(String.raw`\d{13} 1 60000 0`)],
      ]);
      expect(JSON.parse(head!)).toMatchObject({
        name: expect.any(String),
        server: matching('[0-9a-f]{40}/0'),
        isOpen: true,
        version: 1,
        vouched: 1,
        count: 1,
        longest: 60_000,
      });
      // The script has other names for some of these.
      const fields = `agreed agreedAt began checkIns count followsApps graceEnds isBrief isLoss isOpen
        isWaived ledger longest markedUntil mayEvict mayTake name oldest recountAt reshardedAt seen
        server shape since version vouched voucher wholeEnds`;
      expect(Object.keys(JSON.parse(head!)).sort()).toEqual(fields.split(/\s+/));
      expect(await redis('PTTL', MEMBER_LIST)).toBe(-1);
    });
  });

  describe('as it is read', () => {
    it('gives the host and the pid from a token, and the end of a minHold', async () => {
      await redis('SET', 'lock:key', `${OTHER_TOKEN}+`, 'PX', 60_000);
      const locks = await stage.app(defaults);
      expect((await locks.inspect('key'))?.holder).toBe('web-1:4242');
      const retryAfter = expect.closeTo(60_000, -4);
      await expect(locks.acquire('key', { wait: 0 })).rejects.toMatchObject({ retryAfter });
    });

    it('puts the next fence above the highest so far', async () => {
      await redis('HSET', STATE, '\0fence', '8000000000000001');
      expect(await fenceFrom(await stage.app(defaults), 'key')).toBe(8_000_000_000_000_002);
    });

    it.each([
      ['a live waiter', `${OTHER_PROCESS}=8000000000000000`, false],
      ['a waiter whose time has passed', `${OTHER_PROCESS}=1000000000000000`, true],
      ['a banned token', `!${OTHER_TOKEN}=8000000000000000`, true],
    ])('knows whether a free key can be had behind %s', async (_, queue, free) => {
      await redis('HSET', STATE, '\0fence', 0, 'lock:key', queue);
      expect(await isFree(await stage.app(defaults), 'key')).toBe(free);
    });

    it('grants nothing before the end of a grace', async () => {
      await redis('HSET', STATE, '\0fence', 0, '\0grace', microsecondsIn(60_000));
      const locks = await stage.app(defaults);
      expect(await unavailability(locks.tryAcquire('key'))).toMatch(/restarted or failed over/);
    });

    it('drops the field of a grace that is over', async () => {
      await redis('HSET', STATE, '\0fence', 0, '\0grace', microsecondsIn(-1000));
      expect(await isFree(await stage.app(defaults), 'key')).toBe(true);
      expect(await redis('HKEYS', STATE)).toEqual(['\0fence']);
    });

    it('takes a token and a Redis key on its channel for a forced release', async () => {
      const held = await (await stage.app(defaults)).acquire('two words');
      const token = (await redis('GET', 'lock:two words')) as string;
      const channel = `lock:${token.slice(0, token.lastIndexOf(':'))}`;
      expect(await redis('PUBLISH', channel, `${token} lock:two words`)).toBe(1);
      await abortOf(held.signal);
    });
  });
});

describe('the stored format on a Cluster', () => {
  const stage = new RedisStage(cluster);

  it.each([
    [undefined, 'balance:7', ['lock:\0{331}state', 'lock:balance:7']],
    [undefined, '{user:7}:cart', ['lock:\0{3au}state', 'lock:{user:7}:cart']],
    ['{locks}:', 'balance:7', ['{locks}:\0state', '{locks}:balance:7']],
  ])('has a state in the slot of each key, for the prefix %s and %s', async (prefix, key, keys) => {
    await stage.onPrimaries('FLUSHALL');
    await (await stage.app({ prefix })).acquire(key);
    const stored = (await stage.onPrimaries('KEYS', '*')).flat() as string[];
    expect(stored.filter((name) => !/(ledger|roll)$/.test(name)).sort()).toEqual(keys);
  });
});
