import { once } from 'node:events';
import { waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { Inject, Injectable, type Provider, Scope, UseGuards } from '@nestjs/common';
import { LazyModuleLoader, REQUEST } from '@nestjs/core';
import { Interval, ScheduleModule, Timeout } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import {
  type HeldLock,
  Leader,
  OnOneInstance,
  RedisLockModule,
  RedisLockService,
  WithLock,
} from 'nestjs-with-lock';
import { NEVER, Observable } from 'rxjs';
import { moduleOf, Stage } from './support/stage.js';

const stage = new Stage();

@Injectable()
class Relay {
  readonly steps: string[] = [];

  onModuleInit() {
    this.steps.push('initialised');
  }

  @Leader('outbox', { ttl: '1m' })
  async relay({ signal, keys }: HeldLock) {
    this.steps.push(`leads ${keys.join()}`);
    await once(signal, 'abort');
    this.steps.push('stopped');
  }

  untilStep(count: number) {
    return waitFor(() => this.steps.length >= count, `step ${count}`);
  }
}

describe('a method with @Leader', () => {
  class Heir extends Relay {}

  it.each<[string, Provider[]]>([
    ['a class', [Relay]],
    ['a class that inherits it', [{ provide: Relay, useClass: Heir }]],
    ['what a factory gives', [{ provide: Relay, useFactory: () => new Relay() }]],
    ['an object with two tokens', [Relay, { provide: 'alias', useExisting: Relay }]],
  ])('of %s runs once, from the boot to the shutdown', async (_, providers) => {
    const app = await stage.boot({ providers });
    const relay = app.get(Relay);
    await relay.untilStep(2);
    expect(await stage.client.pttl('lock:outbox')).toBeGreaterThan(30_000);
    await app.close();
    const steps = relay.steps.filter((step) => step !== 'initialised');
    expect([relay.steps[0], ...steps]).toEqual(['initialised', 'leads outbox', 'stopped']);
    expect([await stage.isHeld('outbox'), stage.log]).toEqual([false, []]);
  });

  it('does not hold up the boot or the shutdown of an app that stands by', async () => {
    await stage.occupy('outbox');
    const app = await stage.boot({ providers: [Relay] });
    await app.close();
    expect([app.get(Relay).steps, stage.log]).toEqual([['initialised'], []]);
  });

  it('is told of a loss, which events report under its key, and leads again', async () => {
    const app = await stage.boot({ providers: [Relay] });
    const [relay, locks] = [app.get(Relay), app.get(RedisLockService)];
    const events: string[] = [];
    locks.events.subscribe(({ type, name }) => events.push(`${name} ${type}`));
    await relay.untilStep(2);
    await locks.forceRelease('outbox');
    await relay.untilStep(4);
    expect(relay.steps.slice(1)).toEqual(['leads outbox', 'stopped', 'leads outbox']);
    expect(events).toContain('outbox lost');
  });

  it("is told before another provider's beforeApplicationShutdown", async () => {
    class Slow {
      constructor(@Inject(Relay) private readonly relay: Relay) {}

      beforeApplicationShutdown() {
        return this.relay.untilStep(3);
      }
    }
    const app = await stage.boot({ providers: [Relay, Slow] });
    await app.get(Relay).untilStep(2);
    await app.close();
    expect([app.get(Relay).steps.at(-1), stage.log]).toEqual(['stopped', []]);
  });

  it("works on a provider that the module's options depend on", async () => {
    const locks = RedisLockModule.forRootAsync({
      imports: [moduleOf({ providers: [Relay], exports: [Relay] })],
      inject: [Relay],
      useFactory: () => ({ redis: stage.server.url }),
    });
    const relay = (await stage.start(moduleOf({ imports: [locks] }))).get(Relay);
    await relay.untilStep(2);
    expect(relay.steps).toEqual(['initialised', 'leads outbox']);
  });
});

describe('methods that name one key', () => {
  @Injectable()
  class Others {
    readonly signals: AbortSignal[] = [];

    @Leader('outbox')
    async batch({ signal }: HeldLock) {
      this.signals.push(signal);
    }

    @OnOneInstance('outbox')
    async sweep(): Promise<string | undefined> {
      return 'swept';
    }
  }

  it('all run, and one that returns runs again without ending the term of the others', async () => {
    const app = await stage.boot({ providers: [Relay, Others] });
    const others = app.get(Others);
    expect(await others.sweep()).toBe('swept');
    await waitFor(() => others.signals.length >= 3, 'three batches');
    expect(others.signals[1]!.aborted).toBe(true);
    expect(app.get(Relay).steps).toEqual(['initialised', 'leads outbox']);
  });
});

describe('a method with @OnOneInstance', () => {
  it('runs an @Interval on one of three replicas, in either order', async () => {
    const runs: [job: string, app: object][] = [];
    @Injectable()
    class Jobs {
      @OnOneInstance()
      @Interval(10)
      async tidy() {
        runs.push(['tidy', this]);
      }

      @Interval(10)
      @OnOneInstance()
      async sweep() {
        runs.push(['sweep', this]);
      }
    }
    const boot = () => stage.boot({ imports: [ScheduleModule.forRoot()], providers: [Jobs] });
    await Promise.all([boot(), boot(), boot()]);
    const appsOf = (job: string) => runs.filter(([name]) => name === job).map(([, app]) => app);
    await waitFor(() => appsOf('sweep').length >= 15 && appsOf('tidy').length >= 15, 'the runs');
    expect([new Set(appsOf('tidy')).size, new Set(appsOf('sweep')).size]).toEqual([1, 1]);
  });

  it('says what is missing in an app without the module', async () => {
    class Jobs {
      @OnOneInstance() async sweep() {}
    }
    await expect(new Jobs().sweep()).rejects.toThrow(
      /Jobs.sweep has @OnOneInstance, and did not run/,
    );
  });
});

describe('a mistake in @Leader', () => {
  it.each<[unknown, unknown, RegExp]>([
    ['outbox:<id>', {}, /one fixed string, but has a placeholder.*lead\(\)/],
    [['a', 'b'], {}, /one fixed string/],
    ['', {}, /non-empty string/],
    ['outbox', { wait: 0 }, /no option "wait".*ttl, name/],
    ['outbox', { ttl: 0 }, /ttl must be/],
  ])('such as %j with %j stops the class from loading', (key, options, message) => {
    const load = () => {
      class Jobs {
        @Leader(key as string, options as {})
        async run() {}
      }
      return Jobs;
    };
    expect(load).toThrow(/^@Leader on Jobs\.run: /);
    expect(load).toThrow(message);
  });

  const Unchecked: any = Leader('outbox');
  const onStatic = () => {
    class Jobs {
      @Unchecked static async run() {}
    }
    return Jobs;
  };
  const onStream = () => {
    class Jobs {
      @Unchecked run(): Observable<never> {
        return NEVER;
      }
    }
    return Jobs;
  };
  const twice = () => {
    class Jobs {
      @Unchecked @Leader('inbox') async run() {}
    }
    return Jobs;
  };

  it.each([
    ['on a static', onStatic, /instance methods only/],
    ['on an Observable', onStream, /Nothing would subscribe/],
    ['twice on a method', twice, /one key only/],
  ])('such as putting it %s stops the class from loading', (_, load, message) => {
    expect(load).toThrow(message);
  });

  class PerRequest extends Relay {
    constructor(@Inject(REQUEST) readonly request: unknown) {
      super();
    }
  }
  class Locked {
    @Leader('outbox')
    @WithLock('outbox')
    async relay() {}
  }

  class Scheduled {
    @Interval(1000)
    @Leader('outbox')
    async relay() {}
  }
  class LockedJob {
    @OnOneInstance()
    @WithLock('job')
    async sweep() {}
  }

  class WarmUp {
    @OnOneInstance()
    @Timeout(0)
    async run() {}
  }

  it('such as a call without its lock is refused', async () => {
    await expect(new Scheduled().relay()).rejects.toThrow(
      /called without its lock.*@OnOneInstance/,
    );
  });

  @UseGuards(Relay)
  class Guarded {}

  it.each<[string, Provider, RegExp]>([
    [
      'is request-scoped',
      { provide: Relay, useClass: Relay, scope: Scope.REQUEST },
      /Relay\.relay.*singleton/,
    ],
    ['is transient', { provide: Relay, useClass: Relay, scope: Scope.TRANSIENT }, /singleton/],
    ['injects the request', PerRequest, /PerRequest\.relay.*singleton/],
    ['has it on its guard', Guarded, /Relay has @Leader.*neither a provider/],
    ['has a schedule on it', Scheduled, /Scheduled\.relay.*schedule.*@OnOneInstance/],
    [
      'has @WithLock beside @OnOneInstance',
      LockedJob,
      /@OnOneInstance on LockedJob\.sweep.*@WithLock too/,
    ],
    ['has @Timeout beside @OnOneInstance', WarmUp, /WarmUp\.run.*rolling deploy.*@WithLock/],
    ['has @WithLock on the same method', Locked, /Locked\.relay.*@WithLock too/],
  ])('such as a provider that %s stops the boot', async (_, provider, message) => {
    const testing = Test.createTestingModule({
      imports: [stage.module({ providers: [provider] })],
    });
    const app = stage.closeLater(await testing.setLogger(stage.logger).compile());
    await expect(app.init()).rejects.toThrow(message);
  });

  it('such as an app without the module stops the boot', async () => {
    await expect(stage.start(moduleOf({ providers: [Relay] }))).rejects.toThrow(
      '@Leader needs RedisLockModule',
    );
  });

  it('such as a provider in a lazy module stops that module from loading', async () => {
    const loader = (await stage.boot()).get(LazyModuleLoader);
    await expect(loader.load(() => moduleOf({ providers: [Relay] }))).rejects.toThrow(
      /Relay has @Leader.*lazy module/,
    );
  });
});
