import { type RedisServer, startRedis, waitFor } from '@app/dev-servers';
import { afterAll, afterEach, beforeAll } from '@jest/globals';
import {
  type INestApplicationContext,
  Logger,
  type LoggerService,
  Module,
  type ModuleMetadata,
  type Type,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { RedisLockModule, type RedisLockModuleOptions } from 'nestjs-with-lock';
import type { LockEngine } from '../../../src/lock/engine.js';
import { LOCK_ENGINE } from '../../../src/nest/common/tokens.js';
import { isBootReport } from '../../support/log-lines.js';

type Options = Partial<RedisLockModuleOptions>;

/** One Redis for a test file. Apps, keys and log lines last for one test. */
export class Stage {
  server!: RedisServer;
  client!: Redis;
  readonly log: string[] = [];
  /** The lines about databases at the level `log`, which `log` leaves out. */
  readonly reports: string[] = [];
  private readonly write = (message: unknown) => void this.log.push(String(message));
  readonly logger: LoggerService = {
    log: (message) => isBootReport(message) && this.reports.push(message),
    warn: this.write,
    error: this.write,
  };
  private readonly apps: { close(): unknown }[] = [];

  constructor() {
    beforeAll(async () => {
      Logger.overrideLogger(this.logger);
      this.server = await startRedis();
      this.client = new Redis(this.server.url);
    });
    afterEach(async () => {
      for (const app of this.apps.splice(0).reverse()) await app.close();
      await this.client.flushall();
      this.log.length = this.reports.length = 0;
    });
    afterAll(async () => {
      this.client.disconnect();
      await this.server.stop();
    });
  }

  /** A root module that has the lock's module first. */
  module({ imports = [], ...rest }: ModuleMetadata, options: Options = {}): Type {
    const locks = RedisLockModule.forRoot({ redis: this.server.url, ...options });
    return moduleOf({ imports: [locks, ...imports], ...rest });
  }

  boot(metadata: ModuleMetadata = {}, options: Options = {}) {
    return this.start(this.module(metadata, options));
  }

  async start(root: Type) {
    return this.closeLater(
      await NestFactory.createApplicationContext(root, { abortOnError: false }),
    );
  }

  async instanceOf<T>(provider: Type<T>, options: Options = {}) {
    return (await this.boot({ providers: [provider] }, options)).get(provider);
  }

  closeLater<App extends { close(): unknown }>(app: App) {
    this.apps.push(app);
    return app;
  }

  async isHeld(key: string) {
    return (await this.client.exists(`lock:${key}`)) === 1;
  }

  /** Takes the key as another program would, even from a holder. Gives its release. */
  async occupy(key: string) {
    await this.client.set(`lock:${key}`, 'rival', 'PX', 60_000);
    return () => this.client.del(`lock:${key}`);
  }

  untilHeld(key: string) {
    return waitFor(() => this.isHeld(key), `${key} to be taken`);
  }

  untilFree(key: string) {
    return waitFor(async () => !(await this.isHeld(key)), `${key} to be free`, 5000);
  }
}

export function moduleOf(metadata: ModuleMetadata): Type {
  @Module(metadata)
  class TestModule {}
  return TestModule;
}

export function untilWaiting(app: INestApplicationContext, count: number) {
  const engine = app.get<LockEngine>(LOCK_ENGINE);
  const waiters = () => [...engine.census().values()].reduce((sum, of) => sum + of.waiters, 0);
  return waitFor(() => waiters() === count, `${count} waiters`, 5000);
}

/** A promise that a test settles by hand. */
export function latch<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

export function failureOf(call: PromiseLike<unknown>): PromiseLike<any> {
  return call.then(
    (result) => Promise.reject(new Error(`Expected a failure, but got ${String(result)}.`)),
    (error: unknown) => error,
  );
}
