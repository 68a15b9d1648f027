import { inspect } from 'node:util';
import { expect, it } from '@jest/globals';
import { freePort, startRedis, waitFor } from '@app/dev-servers';
import { bootInMemory, bootOnRedis, failureOf, forTest, nothing } from './support/apps.js';
import { advance, useFakeTimers } from './support/fake-timers.js';
import { Wallet } from './support/wallet.js';

const containing = (...parts: string[]) => parts.map((part) => expect.stringContaining(part));

it('a boot, a lock, a busy key, failed work and a shutdown log nothing but the report on databases', async () => {
  const redis = await forTest(startRedis());
  const { app, locks, logs } = await bootOnRedis({ redis: redis.url });
  await locks.withLock('key', () => failureOf(locks.withLock('key', nothing, { wait: 0 })));
  await failureOf(locks.withLock('key', () => Promise.reject(new Error('The work failed'))));
  await app.close();
  expect(logs).toEqual([]);
});

it('a loss and a bad key are one line each, which names the method', async () => {
  const { app, store, logs } = await bootInMemory({}, { providers: [Wallet] });
  await failureOf(app.get(Wallet).during('ann', () => store.lose('balance:ann')));
  await failureOf(app.get(Wallet).during(undefined as never, nothing));
  expect(logs).toEqual(
    containing(
      'error Wallet.during lost the lock on "balance:ann"',
      'error Wallet.during did not run: ',
    ),
  );
});

it('a flood is cut short, and the next line says by how much', async () => {
  const { store, locks, logs } = await bootInMemory();
  useFakeTimers();
  const loseOne = () => failureOf(locks.withLock('key', () => store.lose('key')));
  for (let count = 0; count < 100; count++) await loseOne();
  expect(logs).toHaveLength(10);
  await advance(10_000);
  await loseOne();
  expect(logs.slice(10)).toEqual(containing('(90 like it were not logged)'));
});

it('a lock held for a minute warns once, unless it has a maxHold', async () => {
  const { locks, logs } = await bootInMemory();
  useFakeTimers();
  await locks.acquire('unbounded');
  await locks.acquire('bounded', { maxHold: 600_000 });
  await advance(59_999);
  expect(logs).toEqual([]);
  await advance(200_000);
  expect(logs).toEqual(containing('warn acquire has held "unbounded" for a minute'));
});

it("a key's control characters can't forge a line or drive a terminal", async () => {
  const { store, locks, logs } = await bootInMemory();
  const key = 'a\nERROR \u001b[2J\u009b\u202e';
  await failureOf(locks.withLock(key, () => store.lose(key), { name: 'two\nlines' }));
  expect(logs).toEqual(containing(String.raw`"a\nERROR \u001b[2J\u{9b}\u{202e}"`));
  expect(logs[0]).toMatch(/^[ -~]+$/);
});

it('an outage is one line when Redis goes, one for all refused calls, and one when it is back', async () => {
  const redis = await forTest(startRedis({ password: 'secret' }));
  const { locks, logs } = await bootOnRedis({ redis: redis.url, restartGrace: 0 });
  await redis.kill();
  await waitFor(() => logs.length > 0, 'the outage to be logged');
  await Promise.all(
    Array.from({ length: 200 }, (_, id) =>
      failureOf(locks.withLock(`key:${id}`, nothing, { wait: 0 })),
    ),
  );
  await redis.restart();
  await locks.withLock('key', nothing);
  await waitFor(() => logs.length > 2, 'the end of the outage to be logged');
  expect(logs).toEqual(
    containing(
      'error Redis is unreachable: ',
      'did not get "key:',
      'log Redis is reachable again.',
    ),
  );
  expect(logs.join()).not.toContain('secret');
});

it.each([
  [
    'a wrong password',
    'WRONGPASS',
    async () => (await forTest(startRedis({ password: 'right' }))).port,
  ],
  ['an absent Redis', 'ECONNREFUSED', freePort],
])('%s is named at boot, and no line or error holds the password', async (_case, cause, port) => {
  const redis = `redis://:secret@127.0.0.1:${await port()}`;
  const { locks, logs } = await bootOnRedis({ redis, redisTimeout: 500 });
  await waitFor(() => logs.length > 0, 'the cause to be logged');
  expect(logs).toEqual(containing(cause));
  const error = await failureOf(locks.withLock('key', nothing, { wait: 0 }));
  expect(inspect([logs, error], { depth: null, showHidden: true })).not.toContain('secret');
});
