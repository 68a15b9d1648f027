import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { applyDecorators, SetMetadata } from '@nestjs/common';
import {
  currentLock,
  LockBusyError,
  LockKeyError,
  RedisLockService,
  WithLock,
} from 'nestjs-with-lock';
import { withTestLocks } from 'nestjs-with-lock/testing';
import { defer, from, lastValueFrom, mergeWith, Observable } from 'rxjs';
import { strictly } from './support/strict-proxy.js';
import { failureOf, latch, Stage, untilWaiting } from './support/stage.js';

const stage = new Stage();
const keys = async (..._unused: unknown[]) => currentLock().keys;

describe('the key of a locked method', () => {
  const fallback = (count: number, text: string) => text.repeat(count);
  class Forms {
    readonly tenant = 'acme';

    @WithLock('balance:<userId>')
    named(note = fallback(1, ')'), userId?: unknown) {
      return keys(note, userId);
    }

    @WithLock('<userId>/<city>/<second>')
    destructured({ userId, home: { city } }: any, [, second]: string[]) {
      return keys(userId, city, second);
    }

    @WithLock('balance:<dto.user.id>')
    path(dto: any) {
      return keys(dto);
    }

    @WithLock('<1>:<0.userId>')
    positions(...args: unknown[]) {
      return keys(args);
    }

    @WithLock(['balance:<from>', 'balance:<to>'])
    list(from: string, to: string) {
      return keys(from, to);
    }

    @WithLock(function (this: Forms, skus: string[]) {
      return skus.map((sku) => `${this.tenant}:${sku}`);
    })
    computed(skus: string[]) {
      return keys(skus);
    }
  }

  it.each<[string, (forms: Forms) => Promise<unknown>, string[]]>([
    ['a name, beside an awkward default', (forms) => forms.named(undefined, 7), ['balance:7']],
    [
      'destructured names',
      (forms) => forms.destructured({ userId: 1, home: { city: 'Oslo' } }, ['a', 'b']),
      ['1/Oslo/b'],
    ],
    ['a path', (forms) => forms.path({ user: { id: 'u' } }), ['balance:u']],
    ['positions', (forms) => forms.positions({ userId: 'u' }, true), ['true:u']],
    ['a list', (forms) => forms.list('b', 'a'), ['balance:a', 'balance:b']],
    ['a list that names a key twice', (forms) => forms.list('a', 'a'), ['balance:a']],
    [
      'a function of the arguments and this',
      (forms) => forms.computed(['y', 'x']),
      ['acme:x', 'acme:y'],
    ],
  ])('comes from %s', async (_, call, expected) => {
    expect(await call(await stage.instanceOf(Forms))).toEqual(expected);
  });

  it.each([[undefined], [{}]])(
    'is never made of %p: the call fails, and the log says why',
    async (userId) => {
      const error = await failureOf((await stage.instanceOf(Forms)).named('', userId));
      expect(error).toBeInstanceOf(LockKeyError);
      expect(stage.log).toEqual([
        expect.stringMatching(/^Forms\.named did not run: <userId> is (undefined|an object)/),
      ]);
    },
  );

  it('fails the call, with the cause, when the key function throws', async () => {
    const error = await failureOf((await stage.instanceOf(Forms)).computed(null as never));
    expect(error).toMatchObject({ code: 'LOCK_KEY_INVALID', cause: expect.any(TypeError) });
  });

  it('excludes another class, the service and another program that name it', async () => {
    const userId = 'a b{c}*:<0>é';
    class Spending {
      @WithLock('balance:<id>', { wait: 0 })
      async spend(id: string) {
        return id;
      }
    }
    class Earning {
      @WithLock('balance:<userId>')
      earn<T>(userId: string, meanwhile: (userId: string) => Promise<T>) {
        return meanwhile(userId);
      }
    }
    const app = await stage.boot({ providers: [Earning, Spending] });
    await app.get(Earning).earn(userId, async () => {
      await expect(app.get(Spending).spend(userId)).rejects.toBeInstanceOf(LockBusyError);
      expect(await app.get(RedisLockService).tryAcquire(`balance:${userId}`)).toBeNull();
      expect(await stage.client.set(`lock:balance:${userId}`, 'x', 'EX', 5, 'NX')).toBeNull();
    });
  });
});

describe('a mistake in @WithLock', () => {
  it.each<[unknown, unknown, RegExp]>([
    [
      'balance:<userID>',
      {},
      /<userID> matches no parameter\. There are: userId, amount\..*<0>.*key function/,
    ],
    ['balance:<2>', {}, /<2> matches no parameter/],
    ['balance:<amount>', {}, /amount has a default value.*userId, amount/],
    ['balance:<1>', {}, /amount has a default value/],
    ['balance:<userId', {}, /not closed/],
    ['balance:{userId}', {}, /same for every call\. Write <userId>/],
    ['', {}, /an empty string/],
    [[], {}, /list of templates is empty/],
    [undefined, {}, /must be a template.*undefined/],
    ['key', { wait: -1 }, /wait must be.*-1/],
    ['key', { onBusy: 'ignore' }, /onBusy must be 'skip' or a function/],
    ['key', { signal: AbortSignal.abort() }, /no option "signal"/],
    ['key', { limit: 2, weight: 3 }, /weight is 3 and the limit only 2/],
    ['key', { limit: 2, mode: 'shared' }, /don't go together/],
    ['key', 5000, /options must be an object/],
  ])('such as %j with %j stops the class from loading', (key, options, message) => {
    const load = () => {
      class Points {
        @WithLock(key as string, options as {})
        async earn(userId: string, amount = 1) {
          return [userId, amount];
        }
      }
      return Points;
    };
    expect(load).toThrow(/^@WithLock on Points\.earn: /);
    expect(load).toThrow(message);
  });

  const Unchecked: any = WithLock('key');
  const onStatic = () => {
    class Points {
      @Unchecked static async earn() {}
    }
    return Points;
  };
  const onField = () => {
    class Points {
      @Unchecked earn = async () => {};
    }
    return Points;
  };
  const onGenerator = () => {
    class Points {
      @Unchecked async *earn() {
        yield 1;
      }
    }
    return Points;
  };

  it.each([
    ['a static', onStatic, /instance methods only/],
    ['a field', onField, /instance methods only/],
    ['a generator', onGenerator, /generator/],
  ])('such as putting it on %s stops the class from loading', (_, load, message) => {
    expect(load).toThrow(message);
  });
});

describe('a key that is shared', () => {
  class Exports {
    @WithLock('export', { limit: '3', wait: 0, onBusy: 'skip' })
    async light(work: () => unknown): Promise<unknown> {
      return work();
    }

    @WithLock('export', { limit: 3, weight: 2, wait: 0, onBusy: 'skip' })
    async heavy(work: () => unknown): Promise<unknown> {
      return work();
    }

    @WithLock('export', { mode: 'shared', wait: 0, onBusy: 'skip' })
    async read(work: () => unknown): Promise<unknown> {
      return work();
    }

    @WithLock('export', { wait: 0, onBusy: 'skip' })
    async write(work: () => unknown): Promise<unknown> {
      return work();
    }
  }

  it.each<[(keyof Exports)[], boolean[]]>([
    [
      ['light', 'light', 'light', 'light'],
      [true, true, true, false],
    ],
    [
      ['heavy', 'heavy', 'light', 'light'],
      [true, false, true, false],
    ],
    [
      ['read', 'read', 'write', 'light'],
      [true, true, false, false],
    ],
    [
      ['write', 'read'],
      [true, false],
    ],
  ])('lets the calls %j in as %j', async (methods, expected) => {
    const exports = withTestLocks(new Exports());
    const finish = latch();
    const entered: boolean[] = [];
    for (const method of methods) {
      const started = latch<boolean>();
      const call = exports[method](() => (started.open(true), finish.opened));
      entered.push(await Promise.race([started.opened, call.then(() => false)]));
    }
    finish.open();
    expect(entered).toEqual(expected);
  });
});

describe('onBusy', () => {
  class Jobs {
    readonly cached = 'cached';

    @WithLock('job', { wait: 0, onBusy: 'skip' })
    async skipping(work: () => Promise<string>): Promise<string | undefined> {
      return work();
    }

    @WithLock('job:<id>', {
      wait: 0,
      onBusy(this: Jobs, error, id: string) {
        return `${this.cached} ${id} ${error.keys[0]}`;
      },
    })
    async answering(id: string): Promise<string> {
      return id;
    }
  }

  it("gives undefined for 'skip', and does not run the method", async () => {
    await stage.occupy('job');
    expect(await (await stage.instanceOf(Jobs)).skipping(async () => 'ran')).toBeUndefined();
  });

  it('calls a function with the error, the arguments and this', async () => {
    await stage.occupy('job:7');
    expect(await (await stage.instanceOf(Jobs)).answering('7')).toBe('cached 7 job:7');
  });

  it('does not answer for a busy error that the work throws', async () => {
    const app = await stage.boot({ providers: [Jobs] });
    await stage.occupy('other');
    const work = () => app.get(RedisLockService).withLock('other', () => 'ran', { wait: 0 });
    await expect(app.get(Jobs).skipping(work)).rejects.toMatchObject({ keys: ['other'] });
  });
});

describe("onLost: 'return'", () => {
  class Payments {
    @WithLock('payment', { onLost: 'return' })
    async pay(work: () => Promise<unknown>) {
      await stage.occupy('payment');
      return work();
    }
  }

  it.each([['paid'], [undefined]])(
    'gives the result %p after a loss, which is logged',
    async (result) => {
      expect(await (await stage.instanceOf(Payments)).pay(async () => result)).toBe(result);
      expect(stage.log).toEqual([expect.stringContaining('Payments.pay lost the lock')]);
    },
  );

  it("gives the method's own error", async () => {
    const error = new Error('declined');
    const payments = await stage.instanceOf(Payments);
    expect(await failureOf(payments.pay(() => Promise.reject(error)))).toBe(error);
  });

  it('does not answer for a lock that a call beneath it lost', async () => {
    const app = await stage.boot({ providers: [Payments] });
    const work = () => app.get(RedisLockService).withLock('other', () => stage.occupy('other'));
    await expect(app.get(Payments).pay(work)).rejects.toMatchObject({
      code: 'LOCK_LOST',
      keys: ['other'],
    });
  });
});

describe('a result that is a Proxy, and throws for the properties that it lacks', () => {
  const result = strictly({ paid: 5 });
  const Wrapped: MethodDecorator = (_target, _name, descriptor: PropertyDescriptor) => {
    descriptor.value = new Proxy(descriptor.value, {});
  };
  class Payments {
    @WithLock('payment')
    async plain() {
      return result;
    }

    @WithLock('order')
    @Wrapped
    @WithLock('payment')
    async wrapped() {
      return result;
    }

    @WithLock('payment', { wait: 0, onBusy: () => result })
    stream(): Observable<unknown> {
      return from([result]);
    }
  }

  it.each<[string, (payments: Payments) => Promise<unknown>]>([
    ['a method', (payments) => payments.plain()],
    ['a wrapped method', (payments) => payments.wrapped()],
    ['a stream', (payments) => lastValueFrom(payments.stream())],
    ['onBusy', (payments) => stage.occupy('payment').then(() => lastValueFrom(payments.stream()))],
  ])('comes back from %s', async (_, call) => {
    expect((await call(await stage.instanceOf(Payments))) === result).toBe(true);
  });
});

describe('among other decorators', () => {
  type Around = (call: () => Promise<unknown>) => Promise<unknown>;
  const replacing = (around: Around, method: Function) =>
    function (this: unknown, ...args: unknown[]) {
      return around(() => method.apply(this, args));
    };
  const styles: Record<string, (around: Around) => MethodDecorator> = {
    'wraps as (...args)': (around) => (_target, _name, descriptor: PropertyDescriptor) => {
      descriptor.value = replacing(around, descriptor.value);
    },
    'returns a new descriptor':
      (around) =>
      (_target, _name, descriptor: PropertyDescriptor): PropertyDescriptor => ({
        ...descriptor,
        value: replacing(around, descriptor.value),
      }),
    'uses a Proxy': (around) => (_target, _name, descriptor: PropertyDescriptor) => {
      descriptor.value = new Proxy(descriptor.value, {
        apply: (method, self, args) => around(() => method.apply(self, args)),
      });
    },
  };

  describe.each(Object.entries(styles))('beside a transaction that %s', (_, style) => {
    it.each(['above', 'below', 'between'] as const)(
      '%s, the next holder starts after the commit',
      async (method) => {
        const steps: string[] = [];
        const Transactional = style(async (call) => {
          steps.push(`begin ${currentLock().fenceOf('balance:7') > 0}`);
          await call();
          await sleep(50);
          steps.push('commit');
        });
        class Points {
          @Transactional
          @WithLock('balance:<userId>')
          async above(userId: string) {
            steps.push(userId);
          }

          @WithLock('balance:<userId>')
          @Transactional
          async below(userId: string) {
            steps.push(userId);
          }

          @WithLock('ledger')
          @Transactional
          @WithLock('balance:<userId>')
          async between(userId: string) {
            steps.push(userId);
          }
        }
        const points = await stage.instanceOf(Points, { wait: 5000 });
        await Promise.all([points[method]('7'), points[method]('7')]);
        expect(steps).toEqual(['begin true', '7', 'commit', 'begin true', '7', 'commit']);
      },
    );
  });

  it.each(['promise', 'stream'] as const)(
    'keeps every key while a %s runs on beneath a timeout that has answered',
    async (method) => {
      const [entered, finish, heldAtEnd] = [latch(), latch(), latch<readonly string[]>()];
      const overdue = () => entered.opened.then(() => Promise.reject(new Error('timed out')));
      const Timeout = styles['wraps as (...args)']!((call) => {
        const result: any = call();
        return result.pipe?.(mergeWith(overdue())) ?? Promise.race([result, overdue()]);
      });
      const work = async () => {
        entered.open();
        await finish.opened;
        currentLock().assertHeld();
        heldAtEnd.open(currentLock().keys);
        throw new Error('heard by nobody');
      };
      class Reports {
        @WithLock('outer')
        @Timeout
        @WithLock('inner')
        promise() {
          return work();
        }

        @WithLock('outer')
        @Timeout
        @WithLock('inner')
        stream(): Observable<unknown> {
          return defer(work);
        }
      }
      const reports = await stage.instanceOf(Reports);
      const call = method === 'promise' ? reports.promise() : lastValueFrom(reports.stream());
      await expect(call).rejects.toThrow('timed out');
      expect([await stage.isHeld('outer'), await stage.isHeld('inner')]).toEqual([true, true]);
      finish.open();
      expect(await heldAtEnd.opened).toEqual(['inner']);
      await Promise.all([stage.untilFree('outer'), stage.untilFree('inner')]);
    },
  );

  it('takes stacked locks from the top down, each with its own options', async () => {
    class Points {
      @WithLock('b')
      @WithLock('a', { wait: 0, onBusy: () => 'a is busy' })
      async earn() {
        return `${await stage.isHeld('a')} ${await stage.isHeld('b')}`;
      }
    }
    const app = await stage.boot({ providers: [Points] });
    expect(await app.get(Points).earn()).toBe('true true');
    const [releaseB] = await Promise.all([stage.occupy('b'), stage.occupy('a')]);
    const result = app.get(Points).earn();
    await untilWaiting(app, 1);
    await releaseB();
    expect(await result).toBe('a is busy');
  });

  const once = WithLock('k', { wait: 0, onBusy: 'skip' });
  it.each([
    ['one decorator twice', once, once],
    ['a key that a list has too', WithLock(['a', 'k']), WithLock('k')],
    ['a writer beneath a reader', WithLock('k', { mode: 'shared', reentrant: true }), once],
  ])('refuses %s on a method, which could never run', (_, outer, inner) => {
    expect(() => {
      class Jobs {
        @outer
        @inner
        async run() {}
      }
      return Jobs;
    }).toThrow(/@WithLock on Jobs.run: Another @WithLock on it names the same key/);
  });

  it('lets a lock stand beneath a reentrant one on the same key', async () => {
    class Jobs {
      @WithLock('k', { reentrant: true })
      @once
      async run() {
        return 'ran';
      }
    }
    expect(await withTestLocks(new Jobs()).run()).toBe('ran');
  });

  it('locks a recursive call too, under a decorator above it', async () => {
    class Tree {
      @(styles['wraps as (...args)']!((call) => call()))
      @WithLock('node:<depth>')
      async walk(depth: number): Promise<string[]> {
        return [...currentLock().keys, ...(depth > 0 ? await this.walk(depth - 1) : [])];
      }
    }
    expect(await (await stage.instanceOf(Tree)).walk(1)).toEqual(['node:1', 'node:0']);
  });

  it('locks a method that a decorator kept for itself, also when a holder calls it', async () => {
    let kept: (depth: number) => Promise<string[]>;
    const Keep: MethodDecorator = (_target, _name, { value }) => void (kept = value as any);
    class Tree {
      @(styles['wraps as (...args)']!((call) => call()))
      @Keep
      @WithLock('node:<depth>')
      async walk(depth: number): Promise<string[]> {
        return [...currentLock().keys, ...(depth > 0 ? await kept.call(this, depth - 1) : [])];
      }
    }
    expect(await (await stage.instanceOf(Tree)).walk(1)).toEqual(['node:1', 'node:0']);
  });

  it('locks a call that a decorator above it puts off until later', async () => {
    const [due, ran] = [latch(), latch<readonly string[]>()];
    class Index {
      @(styles['wraps as (...args)']!(async (call) => void due.opened.then(call)))
      @WithLock('index')
      async rebuild() {
        ran.open(await keys());
      }
    }
    await (await stage.instanceOf(Index)).rebuild();
    due.open();
    expect(await ran.opened).toEqual(['index']);
  });

  it("works in applyDecorators, and keeps the method's name, length and metadata", async () => {
    const Locked = () =>
      applyDecorators(SetMetadata('role', 'admin'), WithLock('balance:<userId>'));
    class Points {
      @Locked()
      earn(userId: string, amount: number) {
        return keys(userId, amount);
      }
    }
    const points = await stage.instanceOf(Points);
    expect(await points.earn('7', 1)).toEqual(['balance:7']);
    const earn = Reflect.get(points, 'earn');
    expect([earn.name, earn.length, Reflect.getMetadata('role', earn)]).toEqual([
      'earn',
      2,
      'admin',
    ]);
  });
});

describe('options that are a function', () => {
  class Exports {
    readonly plans: Record<string, unknown> = {
      gold: { limit: '2', wait: 0, onBusy: (_: unknown, tenant: string) => `${tenant} is busy` },
      wrong: { limit: 0 },
      stream: { observable: true },
    };

    @WithLock('export:<tenant>', function (this: Exports, tenant: string) {
      if (tenant === 'throws') throw new RangeError('no such plan');
      return (tenant === 'async' ? Promise.reject(new Error('late')) : this.plans[tenant]) as {};
    })
    async run(tenant: string, work: () => unknown): Promise<unknown> {
      return work();
    }
  }

  it('are made for each call, from its arguments and this', async () => {
    const exports = await stage.instanceOf(Exports);
    const done = latch();
    const calls = [1, 2, 3].map(() => exports.run('gold', () => done.opened));
    expect(await Promise.race(calls)).toBe('gold is busy');
    done.open();
    expect(await Promise.all(calls)).toEqual([undefined, undefined, 'gold is busy']);
  });

  it.each([
    ['wrong', /@WithLock on Exports.run: .*limit must be/],
    ['missing', /must be an object, but are undefined/],
    ['async', /are a promise/],
    ['stream', /no option "observable" here/],
    ['throws', /no such plan/],
  ])('reject the call if the result is %s, and the work does not run', async (tenant, message) => {
    const exports = await stage.instanceOf(Exports);
    await expect(exports.run(tenant, () => Promise.reject(new Error('ran')))).rejects.toThrow(
      message,
    );
  });
});

it('singleFlight is refused for an Observable', () => {
  const load = () => {
    class Reports {
      @WithLock('k', { singleFlight: true })
      watch(): Observable<number> {
        return from([1]);
      }
    }
    return Reports;
  };
  expect(load).toThrow(/singleFlight can't share an Observable/);
});
