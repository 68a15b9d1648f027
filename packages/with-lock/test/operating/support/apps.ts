import type { RedisServer } from '@app/dev-servers';
import { startProxy } from '@app/dev-servers';
import { afterEach } from '@jest/globals';
import type { DynamicModule, ModuleMetadata } from '@nestjs/common';
import { Test, type TestingModuleBuilder } from '@nestjs/testing';
import { RedisLockModule, type RedisLockModuleOptions, RedisLockService } from 'nestjs-with-lock';
import {
  MemoryLockStore,
  RedisLockTestingModule,
  type RedisLockTestingOptions,
} from 'nestjs-with-lock/testing';
import { useRealTimersAfter } from './fake-timers.js';
import { isBootReport } from '../../support/log-lines.js';

const cleanUps: (() => unknown)[] = [];

afterEach(() => useRealTimersAfter(cleanUpAll()));

async function cleanUpAll() {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
}

/** Runs when the test has ended, before what was registered earlier. */
export function afterTest(cleanUp: () => unknown) {
  cleanUps.push(cleanUp);
}

/** Starts a server that is stopped when the test has ended. */
export async function forTest<T extends { stop(): Promise<unknown> }>(starting: Promise<T>) {
  const server = await starting;
  afterTest(() => server.stop());
  return server;
}

/** Nest has one logger, so `logs` gets the library's lines until the next app boots. */
export async function boot(builder: TestingModuleBuilder) {
  const logs: string[] = [];
  const record =
    (level: string) =>
    (message: unknown, ...rest: unknown[]) => {
      if (rest.at(-1) === 'RedisLock' && !isBootReport(message))
        logs.push(`${level} ${String(message)}`);
    };
  const app = await builder
    .setLogger({ log: record('log'), warn: record('warn'), error: record('error') })
    .compile();
  await app.init();
  afterTest(() => app.close());
  return { app, logs, locks: app.get(RedisLockService) };
}

export async function bootInMemory(
  { store = new MemoryLockStore(), ...options }: RedisLockTestingOptions = {},
  metadata: ModuleMetadata = {},
) {
  const lockModule = RedisLockTestingModule.forRoot({ store, shutdownTimeout: 0, ...options });
  return { store, ...(await bootWith(lockModule, metadata)) };
}

export function bootOnRedis(options: RedisLockModuleOptions, metadata: ModuleMetadata = {}) {
  return bootWith(RedisLockModule.forRoot({ shutdownTimeout: 0, ...options }), metadata);
}

function bootWith(lockModule: DynamicModule, { imports = [], ...metadata }: ModuleMetadata) {
  return boot(Test.createTestingModule({ ...metadata, imports: [lockModule, ...imports] }));
}

export function nothing() {}

export function failureOf(call: Promise<unknown>) {
  return call.then(
    () => Promise.reject(new Error('The call succeeded.')),
    (error: unknown) => error,
  );
}

/** Boots an app. Once it is cut off by the function that this gives, the next grace is a whole one. */
export async function bootStraggler(redis: RedisServer): Promise<() => void> {
  const proxy = await forTest(startProxy(redis.port));
  await bootOnRedis({ redis: proxy.url, restartGrace: 15_000 });
  return () => proxy.refuse();
}
