import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { Inject, ParseIntPipe, UseGuards, UseInterceptors } from '@nestjs/common';
import {
  currentLock,
  LockInterceptor,
  RedisLockService,
  WithLock,
  type WithLockOptions,
} from 'nestjs-with-lock';
import { defer, type Observable, tap } from 'rxjs';
import { piping, timingOutAt } from './support/interceptors.js';
import { latch, Stage } from './support/stage.js';
import { type Answer, TRANSPORTS } from './support/transports.js';

const stage = new Stage();

function expectRefusal(answer: Answer, code: string) {
  expect(answer).toMatchObject({ error: { code, message: expect.stringMatching(/lock|busy/i) } });
  expect(JSON.stringify(answer)).not.toMatch(/account|127\.0\.0\.1|hunter2/);
}

describe.each(TRANSPORTS)('a handler on $name', ({ Host, Handler, Input, open }) => {
  type Work = () => Promise<string> | Observable<string>;

  function hostOf(work: Work, options?: WithLockOptions, interceptor = piping(tap())) {
    @Host()
    class Accounts {
      @UseInterceptors(interceptor)
      @WithLock('account:<id>', options)
      @Handler()
      async run(@Input() id: string) {
        return id ? work() : 'ran without a key';
      }
    }
    return Accounts;
  }

  it('runs its calls one at a time', async () => {
    let count = 0;
    const increment = async () => {
      const read = count;
      await sleep(10);
      return `count ${(count = read + 1)}`;
    };
    const { call } = await open(stage, hostOf(increment));
    const answers = await Promise.all(Array.from({ length: 6 }, () => call('7')));
    expect(answers).toContainEqual({ result: 'count 6' });
  });

  it('makes its key of the argument that the pipe gives, so 007 and 7 are one lock', async () => {
    @Host()
    class Accounts {
      @Handler()
      @WithLock('account:<id>')
      async run(@Input(ParseIntPipe) id: number) {
        return `${currentLock().keys[0]} ${await stage.isHeld(`account:${id}`)}`;
      }
    }
    const { call } = await open(stage, Accounts);
    expect(await call('007')).toEqual({ result: 'account:7 true' });
    expect(await call('7')).toEqual({ result: 'account:7 true' });
  });

  it('keeps a guard that stands below the decorator, and asks it before the lock', async () => {
    const heldAtGuard: boolean[] = [];
    const canActivate = async () => heldAtGuard.push(await stage.isHeld('account:7')) > 1;
    @Host()
    class Accounts {
      @WithLock('account:<id>')
      @UseGuards({ canActivate })
      @Handler()
      async run(@Input() id: string) {
        return `ran ${id}`;
      }
    }
    const { call } = await open(stage, Accounts);
    expect(await call('7')).toHaveProperty('error');
    expect(await call('7')).toEqual({ result: 'ran 7' });
    expect(heldAtGuard).toEqual([false, false]);
  });

  it.each([
    ['a promise', (work: () => Promise<string>) => work()],
    ['an Observable', (work: () => Promise<string>) => defer(work)],
  ])('holds the lock through %s, and passes the result on after the release', async (_, as) => {
    const order: string[] = [];
    const work = async () => `held ${await stage.isHeld('account:7')}`;
    const host = hostOf(() => as(work), {}, piping(tap(() => order.push('passed on'))));
    const { app, call } = await open(stage, host);
    app.get(RedisLockService).events.subscribe(({ type }) => order.push(type));
    expect(await call('7')).toEqual({ result: 'held true' });
    expect(order).toEqual(['acquired', 'released', 'passed on']);
  });

  it('has released by the time that its own error is answered', async () => {
    const { call } = await open(
      stage,
      hostOf(() => Promise.reject(new Error('broken'))),
    );
    expect(await call('7')).toHaveProperty('error');
    expect(await stage.isHeld('account:7')).toBe(false);
  });

  it('holds the key until it ends, though an outer timeout has answered', async () => {
    const [entered, finish] = [latch(), latch<string>()];
    const work = () => (entered.open(), finish.opened);
    const { call } = await open(stage, hostOf(work, {}, timingOutAt(entered.opened)));
    expect(await call('7')).toHaveProperty('error');
    await sleep(50);
    expect(await stage.isHeld('account:7')).toBe(true);
    finish.open('late');
    await stage.untilFree('account:7');
  });

  it('answers busy, bad key and lost with a code and a message that names no key', async () => {
    const loseLock = async () => (await stage.occupy('account:7'), 'done');
    const { call } = await open(stage, hostOf(loseLock, { wait: 0 }));
    expectRefusal(await call(''), 'LOCK_KEY_INVALID');
    expectRefusal(await call('7'), 'LOCK_LOST');
    expectRefusal(await call('7'), 'LOCK_BUSY');
  });

  it('answers unavailable without the host or the password, and does not run', async () => {
    let runs = 0;
    const host = hostOf(async () => `run ${++runs}`, { wait: 0 });
    const { call } = await open(stage, host, {
      redis: `redis://:hunter2@127.0.0.1:${await freePort()}`,
    });
    expectRefusal(await call('7'), 'LOCK_UNAVAILABLE');
    expect(runs).toBe(0);
  });

  it("answers for a service's lock once the app binds LockInterceptor itself", async () => {
    @Host()
    class Accounts {
      constructor(@Inject(RedisLockService) private readonly locks: RedisLockService) {}

      @UseInterceptors(LockInterceptor)
      @Handler()
      run(@Input() id: string) {
        return this.locks.withLock(`account:${id}`, () => 'ran', { wait: 0 });
      }
    }
    const { call } = await open(stage, Accounts);
    await stage.occupy('account:7');
    expectRefusal(await call('7'), 'LOCK_BUSY');
  });
});
