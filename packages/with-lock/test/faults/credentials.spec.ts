import { inspect } from 'node:util';
import { waitFor } from '@app/dev-servers';
import { describe, expect, it, jest } from '@jest/globals';
import { Cluster, type Redis } from 'ioredis';
import type { RedisCredentials } from 'nestjs-with-lock';
import { isFree, sleep, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { withOptions } from '../support/target.js';
import type { Topology } from '../support/topologies.js';
import { cluster, single } from '../support/topologies.js';
import { expectWakeUps } from '../support/wake-ups.js';

const password = 'admin-secret';
/** Open connections ask for credentials every 15 of these. */
const SHORT_TIMEOUT = 200;

/** An ACL user of the test's own, whose password can be replaced. */
async function rotatingUser(stage: RedisStage) {
  const user = { username: stage.prefix, password: '' };
  let rotations = 0;
  const rotate = async () => {
    const next = `secret-${++rotations}`;
    await stage.onPrimaries('ACL', 'SETUSER', user.username, 'resetpass', `>${next}`);
    user.password = next;
  };
  await stage.onPrimaries('ACL', 'SETUSER', user.username, 'on', '~*', '&*', '+@all');
  await rotate();
  const dropConnections = () => stage.onPrimaries('CLIENT', 'KILL', 'USER', user.username);
  return { user, rotate, dropConnections };
}

describe.each<[string, () => Promise<Topology>]>([
  ['a single Redis', () => single({ password })],
  ['a Cluster', () => cluster({ replicas: 0, password })],
])('a rotated password on %s', (_, start) => {
  const stage = new RedisStage(start);

  it('is asked of credentials for each new connection, the one for wake-ups too', async () => {
    const { user, rotate, dropConnections } = await rotatingUser(stage);
    const credentials = async () => ({ password: user.password });
    const locks = await stage.appWith({ ...user, password: 'overridden' }, { credentials });
    await rotate();
    await dropConnections();
    await expectWakeUps(await stage.app(), locks);
    expect(stage.logs).toEqual([]);
  });

  it("is read from the user's own client, and is one line in the log until then", async () => {
    const { user, rotate, dropConnections } = await rotatingUser(stage);
    const redis = stage.client(withOptions(stage.topology.target(), { ...user }));
    const locks = await stage.app({ redis, redisTimeout: 1000 });
    await rotate();
    await dropConnections();
    expect(await unavailability(locks.tryAcquire('key'))).toContain('WRONGPASS');
    const options =
      redis instanceof Cluster ? redis.options.redisOptions! : (redis as Redis).options;
    options.password = user.password;
    expect(await locks.withLock('key', () => 'served')).toBe('served');
    await waitFor(() => stage.logsLike(/reachable again/).length > 0, 'the outage to end');
    expect(stage.logsLike(/^Redis is (un)?reachable/)).toEqual([
      expect.stringContaining('unreachable: WRONGPASS'),
      'Redis is reachable again.',
    ]);
  });

  it('is an outage with its cause while credentials fails', async () => {
    const credentials = jest.fn<() => Promise<RedisCredentials>>();
    credentials.mockRejectedValue(new Error('the token service is down'));
    const locks = await stage.app({ credentials, redisTimeout: 300 });
    const cause = 'The lock option credentials failed: the token service is down';
    expect(await unavailability(locks.tryAcquire('key'))).toBe(cause);
    expect(stage.logsLike(/unreachable/)).toEqual([`Redis is unreachable: ${cause}`]);
    credentials.mockResolvedValue({ password });
    expect(await locks.withLock('key', () => 'served')).toBe('served');
  });
});

describe('credentials', () => {
  const stage = new RedisStage(() => single({ password }));

  it('logs an open connection in again with a new token, and keeps it if that fails', async () => {
    const { user, rotate } = await rotatingUser(stage);
    const credentials = jest.fn(async () => ({ ...user }));
    const { locks, proxy } = await stage.proxiedApp({ credentials, redisTimeout: SHORT_TIMEOUT });
    const commands: string[] = [];
    proxy.rewrite((command) => void commands.push(command.join(' ')));
    await rotate();
    await waitFor(() => commands.includes(`auth ${user.username} ${user.password}`), 'an AUTH');

    credentials.mockRejectedValue(new Error('the token service is down'));
    await waitFor(() => stage.logsLike(/log in again.*token service/).length > 0, 'a warning');
    expect(await locks.withLock('key', () => 'served')).toBe('served');
  });

  it('are taken from one subscription to a streaming provider, which ends with the app', async () => {
    const { user, rotate, dropConnections } = await rotatingUser(stage);
    const dispose = jest.fn();
    const subscribe = jest.fn(async (_listener: { onNext(next: object): void }) => [
      { ...user },
      { dispose },
    ]);
    const credentialsProvider = { type: 'streaming-credentials-provider', subscribe };
    const url = `redis://127.0.0.1:${stage.topology.server.port}`;
    const locks = await stage.app({ redis: { url, credentialsProvider } });
    await rotate();
    subscribe.mock.calls[0]![0].onNext({ ...user });
    await dropConnections();
    expect(await locks.withLock('key', () => 'served')).toBe('served');
    expect([subscribe.mock.calls.length, dispose.mock.calls.length]).toEqual([1, 0]);
    await locks.close();
    expect(dispose).toHaveBeenCalledTimes(1);
  });

  it('may take longer than redisTimeout', async () => {
    const credentials = () => sleep(3 * SHORT_TIMEOUT, { password });
    const locks = await stage.app({ credentials, redisTimeout: SHORT_TIMEOUT });
    expect(await locks.withLock('key', () => 'served')).toBe('served');
  });

  it('is named as the cause while it does not answer', async () => {
    const locks = await stage.app({
      credentials: () => new Promise(() => {}),
      redisTimeout: SHORT_TIMEOUT,
    });
    expect(await unavailability(locks.tryAcquire('key'))).toContain('credentials');
  });

  it('is not asked again for each attempt to reach a server that is away', async () => {
    const credentials = jest.fn(() => ({ password }));
    const locks = await stage.app({ credentials, redisTimeout: 600, restartGrace: 0 });
    credentials.mockClear();
    await stage.topology.server.kill();
    stage.afterTest(() => stage.topology.server.restart());
    expect(await unavailability(locks.tryAcquire('key'))).toContain('ECONNREFUSED');
    expect(credentials.mock.calls.length).toBeLessThanOrEqual(2);
  });

  it.each([
    ['a-secret', 'must give { username, password }, but gave a string'],
    [{ password: Promise.resolve('a-secret') }, 'password must be a string'],
  ])('says what is wrong with the answer %p, and does not show it', async (answer, words) => {
    const locks = await stage.app({ credentials: () => answer as never, redisTimeout: 100 });
    expect(await unavailability(isFree(locks, 'key'))).toContain(words);
    expect(inspect(stage.logs)).not.toContain('a-secret');
  });
});
