import { describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { RedisLockService, WithLock, type WithLockOptions } from 'nestjs-with-lock';
import { readTarget } from '../../src/redis/client/source/source.js';
import { toSettings, toStoreSettings } from '../../src/nest/options/option-rules.js';
import { RedisLockTestingModule } from 'nestjs-with-lock/testing';
import { MemoryStage } from '../support/stage.js';

const stage = new MemoryStage();
const nothing = () => {};

describe('a time', () => {
  it.each([
    [1500, 1500],
    ['1500', 1500],
    [' 1500\n', 1500],
    ['1500ms', 1500],
    ['30s', 30_000],
    ['30 S', 30_000],
    ['0.07s', 70],
    ['1.5 minutes', 90_000],
    ['2h', 7_200_000],
    ['24d', 2_073_600_000],
  ])('%j is %d ms', (ttl, milliseconds) => {
    expect(toSettings({ ttl, restartGrace: ttl })).toMatchObject({
      ttl: milliseconds,
      restartGrace: milliseconds,
    });
  });

  it.each([
    '',
    ' ',
    '30.5',
    '1e4',
    '0x7fff',
    '10_000',
    '1,000',
    '30x',
    '1M',
    '-5s',
    '1m30s',
    's',
    '1..5s',
    '25d',
    '5ms',
    'Infinity',
  ])('%j is refused, with the name of the option and an example', (ttl) =>
    expect(() => toSettings({ ttl })).toThrow(/option ttl must be.*'30s'/),
  );

  it("may be 'Infinity' for wait", () => {
    expect(toSettings({ wait: 'Infinity' }).wait).toBe(Infinity);
  });

  it('is not shown if it is a URL in the wrong place', () => {
    expect(() => toSettings({ ttl: 'redis://:secret@example.com' })).toThrow(/but is a string\.$/);
  });

  it("has its unit read for a call and for the decorator, whose options aren't changed", async () => {
    const locks = await stage.app();
    const options = Object.freeze({ ttl: '2m', wait: '0' });
    const lease = async () => (await locks.inspect('key'))?.expiresIn;
    class Jobs {
      @WithLock('key', options)
      run() {
        return lease();
      }
    }
    const leases = [
      await locks.withLock('key', lease, options),
      await locks.bind(new Jobs()).run(),
    ];
    await locks.tryAcquire('key', options);
    expect([...leases, await lease()]).toEqual(Array(3).fill(expect.closeTo(120_000, -4)));
  });
});

describe('a count', () => {
  it('may be a string of digits', () => {
    expect(toSettings({ maxWaiters: ' 50', confirmReplicas: '1' })).toMatchObject({
      maxWaiters: 50,
      confirmReplicas: 1,
    });
  });

  it.each(['', '1.5', '5s', '1e3', '0', 0.5])('%j is refused', (maxWaiters) => {
    expect(() => toSettings({ maxWaiters })).toThrow('maxWaiters must be a whole number from 1');
  });
});

describe('the options of a call', () => {
  it.each<[WithLockOptions, string]>([
    [{ limit: 0 }, 'limit must be a whole number from 1 to 1000'],
    [{ limit: 1001 }, 'limit must be a whole number from 1 to 1000'],
    [{ weight: 2 }, 'weight needs a limit: it says how many of its permits'],
    [{ limit: '9', weight: '10' }, 'could never run'],
    [{ mode: 'shared', limit: 3 }, "don't go together"],
    [{ mode: 'read' as never }, `mode must be 'shared' or 'exclusive', but is "read"`],
    [{ onLost: 'ignore' as never }, "onLost must be 'return'"],
  ])('%j are refused, with the reason', async (options, reason) => {
    const locks = await stage.app();
    await expect(locks.withLock('key', nothing, options as never)).rejects.toThrow(reason);
  });

  it.each(['acquire', 'tryAcquire'] as const)(
    'of %s have no reentrant and no onLost',
    async (method) => {
      const locks = await stage.app();
      // @ts-expect-error The types refuse it too.
      await expect(locks[method]('key', { reentrant: true })).rejects.toThrow(
        /"reentrant".*no work/,
      );
      // @ts-expect-error The types refuse it too.
      await expect(locks[method]('key', { onLost: 'return' })).rejects.toThrow(/"onLost".*no work/);
    },
  );
});

describe('options are read as JavaScript reads properties', () => {
  class Address {
    readonly #port = '6380';
    get host() {
      return 'cache';
    }
    get port() {
      return this.#port;
    }
    get keyPrefix() {
      return 'shop:';
    }
  }
  class Config {
    readonly #password = 'secret';
    readonly ttl = '5s';
    readonly redis = new Address();
    get prefix() {
      return 'billing:';
    }
    get wait() {
      return '0s';
    }
    credentials() {
      return { password: this.#password };
    }
  }

  it("so a class's getters and methods count, and are checked", async () => {
    const settings = toStoreSettings(new Config());
    expect(settings).toMatchObject({ prefix: 'billing:', ttl: 5000, wait: 0 });
    expect(await settings.credentials!()).toEqual({ password: 'secret' });
    expect(readTarget(settings.redis)).toMatchObject({
      options: { host: 'cache', port: 6380, keyPrefix: 'shop:' },
    });
    expect(() => toSettings(Object.create({ ttl: 'soon' }))).toThrow('ttl must be');
    expect(() => toSettings(Object.create({ prefx: 'a:' }))).toThrow('no option "prefx"');
  });

  it("so a call's inherited options count", async () => {
    const locks = await stage.app();
    const options = Object.create({ wait: '0s', onBusy: () => 'busy' });
    await locks.acquire('key');
    expect(await locks.withLock('key', nothing, options)).toBe('busy');
  });

  it('by the testing module too', async () => {
    const imports = [RedisLockTestingModule.forRoot(new Config())];
    const app = await Test.createTestingModule({ imports }).compile();
    const locks = app.get(RedisLockService);
    const refused = locks.withLock('key', () => locks.withLock('key', nothing));
    await expect(refused).rejects.toMatchObject({
      detail: expect.stringContaining('wait of 0 ms'),
    });
    await app.close();
  });
});
