import { freePort, waitFor } from '@app/dev-servers';
import { describe, expect, it, jest } from '@jest/globals';
import { type DynamicModule, Inject, Injectable } from '@nestjs/common';
import { Redis } from 'ioredis';
import {
  RedisLockModule,
  type RedisLockModuleAsyncOptions,
  type RedisLockOptionsFactory,
  RedisLockService,
  WithLock,
} from 'nestjs-with-lock';
import { toSettings } from '../../src/nest/options/option-rules.js';
import { failureOf, latch, moduleOf, Stage, untilWaiting } from './support/stage.js';

const stage = new Stage();
const redisKeys = (locks: RedisLockService) =>
  locks.withLock('job', () => stage.client.keys('*job'));
const start = (...imports: DynamicModule[]) => stage.start(moduleOf({ imports }));
const locksOf = async (options = {}) => (await stage.boot({}, options)).get(RedisLockService);

describe('RedisLockModule.forRoot', () => {
  it('is global', async () => {
    @Injectable()
    class Feature {
      constructor(readonly locks: RedisLockService) {}
    }
    const app = await stage.boot({ imports: [moduleOf({ providers: [Feature] })] });
    expect(await redisKeys(app.get(Feature).locks)).toEqual(['lock:job']);
  });

  it('has the documented defaults', () => {
    expect(toSettings({})).toEqual({
      prefix: 'lock:',
      ttl: 10_000,
      wait: 15_000,
      redisTimeout: 2000,
      storeTimeout: 2000,
      maxWaiters: 10_000,
      shutdownTimeout: 10_000,
      restartGrace: 10_000,
      confirmReplicas: 0,
      leaders: true,
    });
    expect(toSettings({ ttl: 500 })).toMatchObject({ restartGrace: 10_000 });
  });

  it("takes ioredis options, and puts the client's keyPrefix before the prefix", async () => {
    const redis = { host: '127.0.0.1', port: stage.server.port, keyPrefix: 'app:' };
    expect(await redisKeys(await locksOf({ redis, prefix: 'mutex:' }))).toEqual(['app:mutex:job']);
  });

  it('takes a client, and neither closes nor reconfigures it', async () => {
    const redis = new Redis(stage.server.url);
    stage.closeLater({ close: () => redis.disconnect() });
    const before = JSON.stringify(redis.options);
    const app = await stage.boot({}, { redis });
    expect(await redisKeys(app.get(RedisLockService))).toEqual(['lock:job']);
    await app.close();
    expect([await redis.ping(), JSON.stringify(redis.options)]).toEqual(['PONG', before]);
  });

  it('applies ttl and wait, unless a call has its own', async () => {
    const locks = await locksOf({ ttl: 60_000, wait: 0 });
    const lease = (options = {}) =>
      locks.withLock('job', () => stage.client.pttl('lock:job'), options);
    expect(await lease()).toBeGreaterThan(30_000);
    expect(await lease({ ttl: 5000 })).toBeLessThanOrEqual(5000);
    await stage.occupy('job');
    expect((await failureOf(lease())).detail).toContain('wait of 0 ms');
    expect((await failureOf(lease({ wait: 20 }))).detail).toContain('wait of 20 ms');
  });

  it('refuses one waiter more than maxWaiters, though it would wait for ever', async () => {
    const app = await stage.boot({}, { maxWaiters: 2, wait: Infinity });
    const locks = app.get(RedisLockService);
    const handle = await locks.acquire('job');
    const waiters = [redisKeys(locks), redisKeys(locks)];
    await untilWaiting(app, 2);
    await expect(redisKeys(locks)).rejects.toMatchObject({ code: 'LOCK_BUSY' });
    await handle.release();
    await Promise.all(waiters);
  });

  it.each<[string, unknown]>([
    ['redis', undefined],
    ['redis', 'localhost:6379'],
    ['redis', 'http://:hunter2@localhost'],
    ['credentials', 'hunter2'],
    ['redis', Promise.resolve()],
    ['prefix', 7],
    ['ttl', 0],
    ['ttl', '5 parsecs'],
    ['ttl', Infinity],
    ['wait', -1],
    ['wait', NaN],
    ['wait', null],
    ['redisTimeout', 0],
    ['maxWaiters', 1.5],
    ['shutdownTimeout', -1],
    ['restartGrace', true],
    ['confirmReplicas', -1],
    ['timeout', 5000],
  ])('stops the boot when %s is %p, and names the option', async (name, value) => {
    const { message } = await failureOf(stage.boot({}, { [name]: value }));
    expect(message).toMatch(new RegExp(`option "?${name}\\b`));
    expect(message).not.toContain('hunter2');
  });

  it('boots without Redis, logs the cause, and fails calls with it', async () => {
    const locks = await locksOf({ redis: `redis://127.0.0.1:${await freePort()}`, wait: 0 });
    expect(stage.log).toEqual([expect.stringContaining('ECONNREFUSED')]);
    const work = jest.fn();
    const error = await failureOf(locks.withLock('job', work));
    expect(error).toMatchObject({
      code: 'LOCK_UNAVAILABLE',
      cause: { message: expect.stringContaining('ECONNREFUSED') },
    });
    expect(work).not.toHaveBeenCalled();
  });

  it('stops the boot when it is called twice for one app', async () => {
    const second = moduleOf({ imports: [RedisLockModule.forRoot({ redis: stage.server.url })] });
    await expect(stage.boot({ imports: [second] })).rejects.toThrow(/2 times.*forRoot\(\).*once/);
  });

  it('may be imported again, as the same object or as the bare class', async () => {
    const locks = RedisLockModule.forRoot({ redis: stage.server.url });
    const app = await stage.start(
      moduleOf({ imports: [locks, moduleOf({ imports: [locks, RedisLockModule] })] }),
    );
    expect(await redisKeys(app.get(RedisLockService))).toEqual(['lock:job']);
  });
});

describe('RedisLockModule.forRootAsync', () => {
  @Injectable()
  class Config implements RedisLockOptionsFactory {
    constructor(@Inject('PREFIX') private readonly prefix: string) {}

    async createRedisLockOptions() {
      return { redis: stage.server.url, prefix: this.prefix };
    }

    @WithLock('job')
    reload() {
      return stage.client.keys('*job');
    }
  }
  const providers = [Config, { provide: 'PREFIX', useValue: 'async:' }];
  const imports = [moduleOf({ providers, exports: providers })];
  const withFactory = (useFactory: RedisLockModuleAsyncOptions['useFactory']) =>
    start(RedisLockModule.forRootAsync({ imports, inject: [Config], useFactory }));

  it.each<[string, RedisLockModuleAsyncOptions]>([
    ['useFactory', { inject: [Config], useFactory: (config) => config.createRedisLockOptions() }],
    ['useClass', { useClass: Config }],
    ['useExisting', { useExisting: Config }],
  ])('takes %s, from a provider that has a locked method itself', async (_, options) => {
    const app = await start(RedisLockModule.forRootAsync({ imports, ...options }));
    expect(await app.get(Config).reload()).toEqual(['async:job']);
  });

  it('lets a locked call that starts before the options wait for them', async () => {
    let early!: Promise<string[]>;
    await withFactory((config: Config) => {
      early = config.reload();
      return config.createRedisLockOptions();
    });
    expect(await early).toEqual(['async:job']);
  });

  it('fails the boot, and does not hang, when the options await a locked call', async () => {
    const called = latch();
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
    try {
      const boot = withFactory(async (config: Config) => {
        called.open();
        await config.reload();
        return config.createRedisLockOptions();
      });
      await called.opened;
      jest.advanceTimersByTime(10_000);
      await expect(boot).rejects.toThrow(/Config\.reload.*must not await a locked method/);
    } finally {
      jest.useRealTimers();
    }
  });

  it.each([{}, { useClass: Config, useExisting: Config }])(
    'wants exactly one source of options',
    (options) => {
      expect(() => RedisLockModule.forRootAsync(options)).toThrow(
        'one of useFactory, useClass and useExisting',
      );
    },
  );
});

describe('at shutdown', () => {
  it("locks work in other providers' hooks, from the first to the last", async () => {
    const held: boolean[] = [];
    class Hooks {
      @WithLock('hook')
      async onModuleInit() {
        held.push(await stage.isHeld('hook'));
      }
      onApplicationBootstrap = () => this.onModuleInit();
      onModuleDestroy = () => this.onModuleInit();
      beforeApplicationShutdown = () => this.onModuleInit();
      onApplicationShutdown = () => this.onModuleInit();
    }
    await (await stage.boot({ imports: [moduleOf({ providers: [Hooks] })] })).close();
    expect(held).toEqual([true, true, true, true, true]);
  });

  it('endless waiters are cancelled, holders are awaited, and new calls work until the end', async () => {
    const app = await stage.boot();
    const locks = app.get(RedisLockService);
    const handle = await locks.acquire('busy');
    const waiter = failureOf(locks.acquire('busy', { wait: Infinity }));
    let closed = false;
    const closing = app.close().then(() => (closed = true));
    expect(await waiter).toMatchObject({ code: 'LOCK_CANCELLED' });
    expect(await redisKeys(locks)).toEqual(['lock:job']);
    expect(closed).toBe(false);
    await handle.release();
    await closing;
    expect(await stage.isHeld('busy')).toBe(false);
    await expect(redisKeys(locks)).rejects.toMatchObject({ code: 'LOCK_CANCELLED' });
  });

  it('a holder that outlasts shutdownTimeout is told, and its key is left to expire', async () => {
    const app = await stage.boot({}, { shutdownTimeout: 50 });
    const handle = await app.get(RedisLockService).acquire('slow');
    await app.close();
    expect(handle.signal.reason).toMatchObject({ code: 'LOCK_LOST' });
    await expect(handle.release()).rejects.toMatchObject({ code: 'LOCK_LOST' });
    expect(await stage.client.pttl('lock:slow')).toBeGreaterThan(0);
  });

  it('the connections that the module opened are closed', async () => {
    const clients = async () =>
      String(await stage.client.client('LIST'))
        .trim()
        .split('\n').length;
    const app = await stage.boot();
    expect(await clients()).toBeGreaterThan(1);
    await app.close();
    await waitFor(async () => (await clients()) === 1, "the test's own connection alone", 5000);
  });
});
