import { describe, expect, it } from '@jest/globals';
import { forwardRef, Inject, Injectable, type Provider, Scope } from '@nestjs/common';
import { LazyModuleLoader, ModuleRef } from '@nestjs/core';
import { ExternalContextCreator } from '@nestjs/core/helpers/external-context-creator.js';
import { currentLock, RedisLockService, WithLock } from 'nestjs-with-lock';
import { moduleOf, Stage } from './support/stage.js';

const stage = new Stage();

@Injectable()
class Points {
  runs = 0;

  /** Gives the names of the locks in Redis. */
  @WithLock('balance:<userId>')
  async earn(userId: string) {
    this.runs++;
    return stage.client.keys(`*:${userId}`);
  }

  viaThis() {
    return this.earn('7');
  }
}
const LOCKED = ['lock:balance:7'];

describe('a locked method', () => {
  class Heir extends Points {}

  it.each<[string, Provider]>([
    ['a singleton', Points],
    ['a request-scoped class', { provide: Points, useClass: Points, scope: Scope.REQUEST }],
    ['a transient class', { provide: Points, useClass: Points, scope: Scope.TRANSIENT }],
    ['a class that inherits it', { provide: Points, useClass: Heir }],
    ['what a factory gives', { provide: Points, useFactory: async () => new Points() }],
    ['a value', { provide: Points, useValue: new Points() }],
  ])('works on %s, also through this', async (_, provider) => {
    const points = await (await stage.boot({ providers: [provider] })).resolve(Points);
    expect([await points.earn('7'), await points.viaThis()]).toEqual([LOCKED, LOCKED]);
    expect(stage.log).toEqual([]);
  });

  it('works on a class that ModuleRef creates', async () => {
    const points = await (await stage.boot()).get(ModuleRef).create(Points);
    expect(await points.earn('7')).toEqual(LOCKED);
  });

  it('works in a cycle of providers', async () => {
    class Left extends Points {
      constructor(@Inject(forwardRef(() => Right)) readonly right: any) {
        super();
      }
    }
    class Right extends Points {
      constructor(@Inject(forwardRef(() => Left)) readonly left: any) {
        super();
      }
    }
    const { right } = (await stage.boot({ providers: [Left, Right] })).get(Left);
    expect([await right.earn('7'), await right.left.earn('7')]).toEqual([LOCKED, LOCKED]);
  });

  it('works in a lazy module, outside a decorator above it', async () => {
    const app = await stage.boot();
    const AnswerKeys: MethodDecorator = (_target, _name, descriptor: PropertyDescriptor) => {
      descriptor.value = async () => currentLock().keys;
    };
    class Lazy {
      @AnswerKeys
      @WithLock('lazy')
      async run() {}
    }
    const loaded = await app.get(LazyModuleLoader).load(() => moduleOf({ providers: [Lazy] }));
    expect(await loaded.get(Lazy).run()).toEqual(['lazy']);
  });

  it("works as a third party's handler, which Nest takes for HTTP", async () => {
    const app = await stage.boot({ providers: [Points] });
    const points = app.get(Points);
    const handler = app
      .get(ExternalContextCreator)
      .create(points, Reflect.get(points, 'earn') as never, 'earn');
    expect(await handler('7')).toEqual(LOCKED);
  });

  it("uses its own app's options, with two apps in one process", async () => {
    const first = await stage.instanceOf(Points, { prefix: 'first:' });
    const second = await stage.instanceOf(Points, { prefix: 'second:' });
    expect(await first.earn('7')).toEqual(['first:balance:7']);
    expect(await second.earn('7')).toEqual(['second:balance:7']);
  });

  it('leaves no trace in what the object shows of itself', async () => {
    const points = await stage.instanceOf(Points);
    expect(Reflect.ownKeys(Object.assign({}, points))).toEqual(['runs']);
  });
});

describe('a locked method that has no module', () => {
  it('does not run on an object made with new, until bind() is called', async () => {
    const locks = (await stage.boot({ providers: [Points] })).get(RedisLockService);
    const points = new Points();
    await expect(points.earn('7')).rejects.toThrow(
      /Points\.earn.*did not run.*RedisLockService\.bind/,
    );
    expect(points.runs).toBe(0);
    expect(locks.bind(points)).toBe(points);
    expect(await points.earn('7')).toEqual(LOCKED);
  });

  it('does not run in an app without RedisLockModule', async () => {
    const points = (await stage.start(moduleOf({ providers: [Points] }))).get(Points);
    await expect(points.earn('7')).rejects.toThrow('Import RedisLockModule.forRoot()');
    expect(points.runs).toBe(0);
  });

  it('does not run on what a request-scoped factory gives', async () => {
    const providers = [{ provide: Points, useFactory: () => new Points(), scope: Scope.REQUEST }];
    const points = await (await stage.boot({ providers })).resolve(Points);
    await expect(points.earn('7')).rejects.toThrow('bind()');
  });

  it('does not run without its object', async () => {
    const earn = Reflect.get(await stage.instanceOf(Points), 'earn');
    await expect(earn('7')).rejects.toThrow('called without its object');
  });
});

describe('an override of a locked method', () => {
  it.each(['DEFAULT', 'REQUEST', 'TRANSIENT'] as const)(
    'is reported at boot if it has no decorator, in %s scope',
    async (scope) => {
      @Injectable({ scope: Scope[scope] })
      class Bonus extends Points {
        override async earn() {
          return [];
        }
      }
      await stage.boot({ providers: [Bonus] });
      expect(stage.log).toEqual([
        expect.stringContaining('Bonus.earn overrides Points.earn without @WithLock'),
      ]);
    },
  );

  it('may call super on the same key if it is reentrant', async () => {
    class Bonus extends Points {
      @WithLock('balance:<userId>', { reentrant: true })
      override earn(userId: string) {
        return super.earn(userId);
      }
    }
    expect(await (await stage.instanceOf(Bonus)).earn('7')).toEqual(LOCKED);
    expect(stage.log).toEqual([]);
  });
});
