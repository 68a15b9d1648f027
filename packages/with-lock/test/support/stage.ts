import { afterEach, beforeEach } from '@jest/globals';
import type { DynamicModule } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import type { RedisLockModuleOptions } from 'nestjs-with-lock';
import { RedisLockService } from 'nestjs-with-lock';
import { MemoryLockStore, RedisLockTestingModule } from 'nestjs-with-lock/testing';
import { isBootReport } from './log-lines.js';

export type AppOptions = Partial<RedisLockModuleOptions>;
export type App = RedisLockService & { close(): Promise<void> };

/** Where a file's tests start apps that share one store. Each test begins with no lock held. */
export abstract class Stage {
  /** What the apps of the current test have logged. */
  logs: string[] = [];
  private readonly cleanUps: (() => unknown)[] = [];

  /** To be made while tests are being declared. */
  constructor() {
    beforeEach(() => void (this.logs = []));
    afterEach(async () => {
      for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
    });
  }

  /** To the store, each app is a process of its own. It closes when the test ends. */
  async app(options: AppOptions = {}): Promise<App> {
    const record = (message: unknown, ...rest: unknown[]) => {
      if (rest.at(-1) === 'RedisLock' && !isBootReport(message)) this.logs.push(String(message));
    };
    const module = await Test.createTestingModule({
      imports: [this.lockModule({ shutdownTimeout: 0, ...options })],
    })
      .setLogger({ log: record, warn: record, error: record })
      .compile();
    this.afterTest(() => module.close());
    await module.init();
    return Object.assign(module.get(RedisLockService), { close: () => module.close() });
  }

  pair(options?: AppOptions): Promise<[App, App]> {
    return Promise.all([this.app(options), this.app(options)]);
  }

  logsLike(pattern: RegExp): string[] {
    return this.logs.filter((line) => pattern.test(line));
  }

  /** The latest runs first. */
  afterTest(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  /** Makes the store forget a lease, as an eviction would. */
  abstract evict(key: string): Promise<unknown>;

  protected abstract lockModule(options: AppOptions): DynamicModule;
}

export class MemoryStage extends Stage {
  private store!: MemoryLockStore;

  constructor() {
    super();
    beforeEach(() => void (this.store = new MemoryLockStore()));
  }

  async evict(key: string) {
    return this.store.lose(key);
  }

  protected lockModule(options: AppOptions) {
    return RedisLockTestingModule.forRoot({ ...options, store: this.store });
  }
}
