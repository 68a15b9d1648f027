import { beforeEach, describe, expect, it, jest } from '@jest/globals';
import type { Type } from '@nestjs/common';
import {
  Cron,
  type CronOptions,
  Interval,
  ScheduleModule,
  SchedulerRegistry,
  Timeout,
} from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import {
  currentLock,
  LockLostError,
  LockUnavailableError,
  OncePerTick,
  type OncePerTickOptions,
  RedisLockService,
  WithLock,
} from 'nestjs-with-lock';
import {
  MemoryLockStore,
  RedisLockTestingModule,
  type RedisLockTestingOptions,
  withTestLocks,
} from 'nestjs-with-lock/testing';
import { bootInMemory } from '../operating/support/apps.js';
import { advance, useFakeTimers } from '../operating/support/fake-timers.js';
import { IntervalTicks } from '../../src/nest/schedule/interval-ticks.js';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

let store: MemoryLockStore;
/** When each run began. */
let runs: string[];
/** What all apps have logged, with the scheduler's errors. */
let logs: string[];
let work: () => unknown;

beforeEach(() => {
  [store, runs, logs, work] = [new MemoryLockStore(), [], [], () => undefined];
  useFakeTimers();
  // A Friday.
  jest.setSystemTime(new Date('2030-03-29T00:00:00.500Z'));
});

const sleep = (time: number) => new Promise((resolve) => setTimeout(resolve, time));
const timesOfRuns = () => runs.map((time) => time.slice(11, 19));

/** The first decorator is the outermost. */
function jobsWith(...decorators: unknown[]) {
  class Jobs {
    async run(): Promise<string | undefined> {
      runs.push(new Date().toISOString());
      await work();
      return currentLock().keys[0];
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Jobs.prototype, 'run')!;
  const decorated = Reflect.decorate(
    decorators as MethodDecorator[],
    Jobs.prototype,
    'run',
    descriptor,
  );
  Object.defineProperty(Jobs.prototype, 'run', decorated);
  return Jobs;
}

const everyTenSeconds = (options: OncePerTickOptions = {}) =>
  jobsWith(Cron('*/10 * * * * *'), OncePerTick(options));

async function boot(providers: Type | Type[], options: RedisLockTestingOptions = {}) {
  const { app } = await bootInMemory(
    { store, ...options },
    { imports: [ScheduleModule.forRoot()], providers: [providers].flat() },
  );
  const record = (message: unknown) => void logs.push(String(message));
  app.useLogger({ log: () => undefined, warn: record, error: record });
  return app;
}

async function bootThree(providers: Type | Type[], options?: RedisLockTestingOptions) {
  const next = () => boot(providers, options);
  return [await next(), await next(), await next()] as const;
}

describe('of three instances, one runs each tick', () => {
  it.each<[string, CronOptions, number, string[]]>([
    ['0 2 * * 1-5', { timeZone: 'UTC' }, 5 * DAY, ['03-29T02:00', '04-01T02:00', '04-02T02:00']],
    // Its clocks go forward on the 31st, which has no half past two.
    [
      '30 2 * * *',
      { timeZone: 'Europe/Berlin' },
      4 * DAY,
      ['03-29T01:30', '03-30T01:30', '03-31T01:00', '04-01T00:30'],
    ],
    ['0 9 * * *', { utcOffset: 330, name: 'named' }, 2 * DAY, ['03-29T03:30', '03-30T03:30']],
    ['1,2 5 0 * * *', { utcOffset: 0 }, HOUR, ['03-29T00:05', '03-29T00:05']],
  ])('of %j with %j', async (expression, options, time, expected) => {
    await bootThree(jobsWith(Cron(expression, options), OncePerTick()));
    await advance(time);
    expect([runs.map((run) => run.slice(5, 16)), logs]).toEqual([expected, []]);
  });

  it('with the decorator above the schedule', async () => {
    await bootThree(jobsWith(OncePerTick(), Cron('* * * * * *')));
    await advance(3 * SECOND);
    expect(timesOfRuns()).toEqual(['00:00:01', '00:00:02', '00:00:03']);
  });

  it('of a @Cron with a date', async () => {
    await bootThree(jobsWith(Cron(new Date(Date.now() + HOUR)), OncePerTick()));
    await advance(DAY);
    expect([timesOfRuns(), logs]).toEqual([['01:00:00'], []]);
  });

  it('of an @Interval that each began at another time, and another goes on when it has gone', async () => {
    const Jobs = jobsWith(OncePerTick(), Interval(MINUTE));
    const first = await boot(Jobs);
    for (let more = 0; more < 2; more++) await advance(20 * SECOND).then(() => boot(Jobs));
    await advance(2 * MINUTE + 10 * SECOND);
    await first.close();
    await advance(2 * MINUTE);
    expect(timesOfRuns()).toEqual(['00:01:00', '00:02:00', '00:03:20', '00:04:20']);
  });

  it('of each class that inherits the method', async () => {
    const keys: unknown[] = [];
    work = () => keys.push(currentLock().keys[0]);
    const Jobs = everyTenSeconds();
    await bootThree([class Users extends Jobs {}, class Orders extends Jobs {}]);
    await advance(10 * SECOND);
    expect(keys).toEqual(['Users.run', 'Orders.run']);
  });

  it('and gives undefined on the others', async () => {
    const Jobs = jobsWith(Cron('* * * * *'), OncePerTick('export'));
    const apps = await bootThree(Jobs);
    const results = await Promise.all(apps.map((app) => app.get(Jobs).run()));
    expect(results).toEqual(['export', undefined, undefined]);
  });

  it('and does not repeat one whose work throws', async () => {
    work = () => Promise.reject(new Error('no paper'));
    await bootThree(everyTenSeconds());
    await advance(20 * SECOND);
    expect([runs.length, logs]).toEqual([2, ['Error: no paper', 'Error: no paper']]);
  });
});

it("an interval's timer that fires at both ends of one period has two ticks", () => {
  const ticks = new IntervalTicks(1000);
  const calls = [5000, 5999, 6999, 8000, 8400];
  expect(calls.map((now) => ticks.at(now).at)).toEqual([5000, 6000, 7000, 8000, 8000]);
});

describe('a schedule that fires late', () => {
  const nightly = () => jobsWith(Cron('0 2 * * *', { timeZone: 'UTC' }), OncePerTick());

  it('does not run a tick again that an instance ran a minute before', async () => {
    const Jobs = nightly();
    await boot(Jobs);
    const late = await boot(Jobs);
    const [job] = late.get(SchedulerRegistry).getCronJobs().values();
    await job!.stop();
    await advance(2 * HOUR + 58 * SECOND);
    await job!.fireOnTick();
    await advance(SECOND);
    expect([timesOfRuns(), logs]).toEqual([['02:00:00'], []]);
  });

  it('skips the tick after more than that, since another may have run it, and says so', async () => {
    await boot(nightly());
    await advance(2 * HOUR - SECOND);
    jest.setSystemTime(Date.now() + 10 * MINUTE);
    await advance(SECOND);
    expect(runs).toEqual([]);
    expect(logs).toEqual(['Jobs.run skipped a call: its schedule fired over a minute late.']);
  });

  it('skips the tick if its process was held up while it asked for it', async () => {
    await boot(nightly());
    store.setAvailable(false);
    await advance(2 * HOUR);
    jest.setSystemTime(Date.now() + 10 * MINUTE);
    store.setAvailable(true);
    await advance(SECOND);
    expect([runs, logs.at(-1)]).toEqual([[], expect.stringContaining('held up for too long')]);
  });
});

describe('a tick is skipped, with one line in the log,', () => {
  it('while the last run is still going', async () => {
    work = () => sleep(15 * SECOND);
    await bootThree(everyTenSeconds());
    await advance(35 * SECOND);
    expect(timesOfRuns()).toEqual(['00:00:10', '00:00:30']);
    expect(logs).toEqual([
      'Jobs.run skipped the tick of 2030-03-29T00:00:20.000Z: the last run still has the lock.',
    ]);
  });

  it('if an outage outlasts its wait, and not if it ends in time', async () => {
    await boot(everyTenSeconds({ wait: '4s' }));
    store.setAvailable(false);
    await advance(23 * SECOND);
    store.setAvailable(true);
    await advance(2 * SECOND);
    expect(timesOfRuns()).toEqual(['00:00:23']);
    expect(logs.filter((line) => line.includes('skipped'))).toEqual([
      expect.stringMatching(/the tick of 2030-03-29T00:00:10\.000Z: .* set unavailable/),
    ]);
  });

  it('if the app shuts down while it waits out an outage', async () => {
    const app = await boot(everyTenSeconds());
    store.setAvailable(false);
    await advance(11 * SECOND);
    await Promise.all([app.close(), advance(SECOND)]);
    expect([runs, logs.at(-1)]).toEqual([[], expect.stringMatching(/skipped.*shutting down/)]);
    expect(jest.getTimerCount()).toBe(0);
  });
});

it('a run that hangs past its maxHold is told, keeps no key alive, and the ticks go on', async () => {
  const signals: AbortSignal[] = [];
  work = () => signals.push(currentLock().signal) === 1 && new Promise(() => {});
  const app = await boot(everyTenSeconds({ maxHold: '1s', ttl: '3s' }));
  await advance(21 * SECOND);
  expect(signals.map(({ reason }) => reason)).toEqual([expect.any(LockLostError), undefined]);
  for (const job of app.get(SchedulerRegistry).getCronJobs().values()) await job.stop();
  await advance(2 * MINUTE);
  expect(jest.getTimerCount()).toBe(0);
});

it('a shutdown waits for a run, even if it begins just as the instance has got the tick', async () => {
  const steps: string[] = [];
  work = () => sleep(SECOND).then(() => steps.push('ran'));
  class Database {
    onApplicationShutdown() {
      steps.push('disconnected');
    }
  }
  const app = await boot([everyTenSeconds(), Database], { shutdownTimeout: 5000 });
  const { events } = app.get(RedisLockService);
  events.subscribe(({ type, name }) => {
    if (type === 'acquired' && name === 'Jobs.run tick') void app.close();
  });
  await advance(15 * SECOND);
  expect([steps, logs]).toEqual([['ran', 'disconnected'], []]);
});

it('an app with leaders: false runs no tick, and leaves each to the others', async () => {
  const Jobs = everyTenSeconds();
  await boot(Jobs, { leaders: false });
  await advance(10 * SECOND);
  await boot(Jobs);
  await advance(10 * SECOND);
  expect([timesOfRuns(), logs]).toEqual([['00:00:20'], []]);
});

describe('a call by hand, away from any tick,', () => {
  const nightly = () => jobsWith(Cron('0 2 * * *', { timeZone: 'UTC' }), OncePerTick());

  it('runs each time, but not beside another run, and is told of an outage', async () => {
    const Jobs = nightly();
    const jobs = (await boot(Jobs, { wait: 0 })).get(Jobs);
    expect([await jobs.run(), await jobs.run()]).toEqual(['Jobs.run', 'Jobs.run']);
    expect(await Promise.all([jobs.run(), jobs.run()])).toEqual(['Jobs.run', undefined]);
    store.setAvailable(false);
    await expect(jobs.run()).rejects.toThrow(LockUnavailableError);
  });

  it('runs in a unit test, and leaves no timer', async () => {
    const jobs = withTestLocks(new (everyTenSeconds())());
    expect([await jobs.run(), await jobs.run()]).toEqual(['Jobs.run', 'Jobs.run']);
    expect(jest.getTimerCount()).toBe(0);
  });
});

it('a job with no name whose times the scheduler no longer has fails, and does not run everywhere', async () => {
  const app = await boot(everyTenSeconds());
  const [job] = app.get(SchedulerRegistry).getCronJobs().values();
  const CronTime = job!.cronTime.constructor as Type<NonNullable<typeof job>['cronTime']>;
  job!.setTime(new CronTime('* * * * * *'));
  await advance(SECOND);
  expect([runs, logs]).toEqual([[], [expect.stringContaining('Give its @Cron a name')]]);
});

describe('a mistake', () => {
  const tick = () => OncePerTick('job');

  it.each<[string, () => Type[], RegExp]>([
    ['no schedule', () => [jobsWith(tick())], /^@OncePerTick on Jobs\.run: .*neither @Cron nor/],
    ['a @Timeout', () => [jobsWith(Timeout(0), tick())], /neither @Cron nor.*@WithLock/],
    ['@WithLock', () => [jobsWith(Interval(9), tick(), WithLock('a'))], /@WithLock too/],
    [
      'two jobs with one key',
      () => [jobsWith(Interval(9), tick()), jobsWith(Interval(9), tick())],
      /Another job has the key "job"/,
    ],
  ])('such as %s stops the boot', async (_, providers, message) => {
    const testing = Test.createTestingModule({
      imports: [RedisLockTestingModule],
      providers: providers(),
    });
    await expect((await testing.compile()).init()).rejects.toThrow(message);
  });

  it.each<[unknown[], RegExp]>([
    [['job:<id>'], /one fixed string/],
    [[['a', 'b']], /one fixed string/],
    [[undefined, { minHold: 5 }], /no option "minHold"/],
    [[{ wait: Infinity }], /wait must be/],
  ])('such as the arguments %j stops the class from loading', (args, message) => {
    expect(() => jobsWith(OncePerTick(...(args as [string])))).toThrow(message);
  });
});
