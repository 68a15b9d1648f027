import { type FaultProxy, freePort, startProxy, waitFor } from '@app/dev-servers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { expectSoundLedger, refusal } from './support/assertions.js';
import { BOOT_TIMEOUT, deploy, type Deployment } from './support/deployment.js';
import { type Instance, launch } from './support/instance.js';

let deployment: Deployment;
let toPostgres: FaultProxy;
let toRedis: FaultProxy;
let api: Instance;

function databaseUrlAt(port: number) {
  return Object.assign(new URL(deployment.postgres.url), { port }).href;
}

beforeAll(async () => {
  deployment = await deploy();
  toPostgres = await startProxy(deployment.postgres.port);
  toRedis = await startProxy(deployment.redis.port);
  api = await deployment.start({
    DATABASE_URL: databaseUrlAt(toPostgres.port),
    REDIS_URL: toRedis.url,
    DATABASE_TIMEOUT: '2000',
    LOCK_WAIT: '4000',
  });
}, BOOT_TIMEOUT);
afterAll(async () => {
  await deployment.stop();
  await Promise.all([toPostgres.stop(), toRedis.stop()]);
});

/** Repeats one earn, as a client would, until it is answered. */
function earnOnceRecovered(user: string) {
  return waitFor(async () => (await api.earn(user, 1, `${user}-again`)).status === 201, 'recovery');
}

describe('PostgreSQL', () => {
  it.each([
    {
      user: 'down',
      fail: () => deployment.postgres.halt(),
      mend: () => deployment.postgres.resume(),
    },
    {
      user: 'silent',
      fail: async () => toPostgres.blackHole(),
      mend: async () => toPostgres.heal(),
    },
  ])(
    'being $user gives a whole queue 503s and frees the lock, until it is back',
    async ({ user, fail, mend }) => {
      await api.earn(user, 1);
      await fail();
      const replies = await Promise.all([
        api.send(`GET /users/${user}/points`),
        api.earn(user, 1, `${user}-again`),
        ...Array.from({ length: 30 }, () => api.earn(user, 1)),
      ]);
      expect(replies).toMatchObject(Array(32).fill(refusal(503, 'DATABASE_UNAVAILABLE')));
      expect(await deployment.redis.call('EXISTS', `lock:balance:${user}`)).toBe(0);
      expect(await api.send('GET /health')).toMatchObject({
        status: 503,
        body: { details: { database: { status: 'down' } } },
      });

      await mend();
      await earnOnceRecovered(user);
      await expectSoundLedger(api, user, { entries: 2, balance: 2 });
    },
  );

  it("losing a commit's reply does not hide the answer from a request with a key", async () => {
    const dropped = toPostgres.dropNextReply((request) => request.includes('commit\0'));
    expect(await api.earn('ann', 5, 'unclear')).toMatchObject({ status: 201, body: { amount: 5 } });
    await dropped;
    await expectSoundLedger(api, 'ann', { entries: 1, balance: 5 });
  });

  it("losing a commit's reply and the lock too does not say that nothing changed", async () => {
    const dropped = toPostgres.dropNextReply((request) => request.includes('commit\0'));
    const { reply, proceed } = await deployment.pauseAt('ledger_entries', () => api.earn('dee', 5));
    await deployment.redis.call('DEL', 'lock:balance:dee');
    await proceed();
    expect(await reply).toMatchObject(refusal(503, 'DATABASE_UNAVAILABLE'));
    await dropped;
    await expectSoundLedger(api, 'dee', { entries: 1, balance: 5 });
  });
});

describe('Redis', () => {
  it('being away stops new writes, but neither reads nor repeats, until it is back', async () => {
    const first = await api.earn('bea', 1, 'settled');
    toRedis.refuse();
    const [write, health] = await Promise.all([api.earn('bea', 1), api.send('GET /health')]);
    expect(write).toMatchObject(refusal(503, 'LOCK_UNAVAILABLE'));
    expect(health).toMatchObject({ status: 503, body: { error: { lock: { status: 'down' } } } });
    expect(await api.earn('bea', 1, 'settled')).toEqual(first);
    expect(await api.balance('bea')).toBe(1);

    toRedis.heal();
    await earnOnceRecovered('bea');
  });
});

describe('the process', () => {
  it('answers 409 with Retry-After when a lock stays busy', async () => {
    const hasty = await deployment.start({ LOCK_WAIT: '0' });
    await deployment.redis.call('SET', 'lock:balance:cal', 'another holder', 'PX', 30_000);
    expect(await hasty.earn('cal', 1)).toMatchObject({
      ...refusal(409, 'LOCK_BUSY'),
      retryAfter: expect.stringMatching(/^[1-9]\d*$/),
    });
  });

  it('does not boot without its database, and says so without the password', async () => {
    const process = launch({ ...deployment.env, DATABASE_URL: databaseUrlAt(await freePort()) });
    expect(await process.exited).toBe(1);
    expect(process.output).toMatch(/DATABASE_URL[^]*ECONNREFUSED/);
    expect(process.output).not.toContain(new URL(deployment.postgres.url).password);
  });
});
