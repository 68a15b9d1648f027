import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import {
  type NodeProcess,
  startNodeProcess,
  startRedis,
  waitFor,
  type RedisServer,
} from '@app/dev-servers';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { RedisLockModule } from 'nestjs-with-lock';
import { afterCustomMurlock, afterMurlock, afterRedlock, afterSetNx } from './new-settings.js';

let redis: RedisServer;
const oldProcesses: NodeProcess[] = [];
const cleanUps: (() => Promise<unknown>)[] = [];

beforeAll(async () => {
  redis = await startRedis();
});
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));
afterAll(() => Promise.all([redis, ...oldProcesses].map((one) => one.stop())));

async function startOldProcess(kind: string) {
  const entry = fileURLToPath(new URL('old-process.mjs', import.meta.url));
  const old = startNodeProcess(entry, { args: [kind, redis.url], ipc: true });
  oldProcesses.push(old);
  await old.waitForOutput(/^ready$/m);
  return async (message: 'try' | 'release') => {
    old.child.send(message);
    return (await once(old.child, 'message'))[0] as string;
  };
}

async function startNewApp(settings: ReturnType<typeof afterMurlock>) {
  const app = await (await Test.createTestingModule(settings).compile()).init();
  cleanUps.push(() => app.close());
  return app.get(settings.providers[0]!);
}

/** A waiter behind a foreign holder polls, with one script call for each attempt. */
async function scriptCalls() {
  const info = String(await redis.call('INFO', 'commandstats'));
  const calls = [...info.matchAll(/^cmdstat_eval(?:sha)?:calls=(\d+)/gm)];
  return calls.reduce((total, [, count]) => total + Number(count), 0);
}

describe.each([
  ['murlock', afterMurlock],
  ['murlock with custom keys', afterCustomMurlock],
  ['redlock 4', afterRedlock],
  ['redlock 5', afterRedlock],
  ['@sesamecare-oss/redlock', afterRedlock],
  ['@sesamecare-oss/redlock on a client of database 3', (url: string) => afterRedlock(`${url}/0`)],
  ['@sesamecare-oss/redlock with db: 3', (url: string) => afterRedlock(`${url}/3`)],
  ['SET NX', afterSetNx],
])('beside %s', (kind, settings) => {
  let old: Awaited<ReturnType<typeof startOldProcess>>;

  beforeAll(async () => void (old = await startOldProcess(kind)));

  it('an old process is refused while a new call holds the key, and not after', async () => {
    const points = await startNewApp(settings(redis.url));

    await points.earn('42', async () => expect(await old('try')).toBe('refused'));

    expect(await old('try')).toBe('held');
    expect(await old('release')).toBe('released');
  });

  it('a new call waits while an old process holds the key, and runs after', async () => {
    const points = await startNewApp(settings(redis.url));
    await points.earn('7', async () => {});
    expect(await old('try')).toBe('held');

    let ran = false;
    const callsBefore = await scriptCalls();
    const call = points.earn('42', async () => void (ran = true));
    await waitFor(async () => ran || (await scriptCalls()) >= callsBefore + 3, 'three attempts');
    expect(ran).toBe(false);

    expect(await old('release')).toBe('released');
    await call;
    expect(ran).toBe(true);
  });
});

it('with the default prefix, old and new do not exclude each other', async () => {
  const old = await startOldProcess('murlock');
  const imports = [RedisLockModule.forRoot({ redis: redis.url })];
  const points = await startNewApp({ ...afterMurlock(redis.url), imports });

  await points.earn('42', async () => expect(await old('try')).toBe('held'));

  expect(await old('release')).toBe('released');
});
