import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ignore } from '../../common/ignore.js';
import type { LockEngine } from '../../lock/engine.js';
import type { StoreAdmin } from '../../lock/store/admin.js';
import { LOCK_ENGINE } from '../../nest/common/tokens.js';
import type { RedisLockModuleOptions } from '../../nest/options/options.js';
import { RedisLockModule } from '../../nest/redis-lock.module.js';
import { RedisLockService } from '../../nest/redis-lock.service.js';
import { RedisAdmin } from '../../redis/redis-admin.js';
import type { Limitation } from '../../redis/servers/limitation.js';

const QUEUE_POLL_INTERVAL = 5;
/**
 * The shortest `restartGrace` above 0, so that `check` waits for a grace period and never prolongs
 * one. With 0 it could take a lock just after a restart, and that grant would stop the apps'
 * holders from taking their keys back.
 */
const RESTART_GRACE = 1000;

/** Two real apps, which take locks on keys that nobody else uses. Each step throws if it fails. */
export class TestApps {
  private readonly ours: RedisLockService;
  private readonly theirs: RedisLockService;
  private readonly admin: StoreAdmin;
  /** One key on each primary. */
  private readonly keys: string[];

  private constructor(
    private readonly contexts: readonly [INestApplicationContext, INestApplicationContext],
    private readonly timeout: number,
  ) {
    this.ours = contexts[0].get(RedisLockService);
    this.theirs = contexts[1].get(RedisLockService);
    this.admin = contexts[0].get<LockEngine>(LOCK_ENGINE).admin;
    this.keys = this.admin.healthKeys();
  }

  static async start(options: RedisLockModuleOptions, timeout: number): Promise<TestApps> {
    const boot = (): Promise<INestApplicationContext> =>
      NestFactory.createApplicationContext(
        RedisLockModule.forRoot({
          ...options,
          restartGrace: RESTART_GRACE,
          redisTimeout: timeout,
          wait: 0,
          shutdownTimeout: 0,
        }),
        { logger: false, abortOnError: false },
      );
    return new TestApps(await Promise.all([boot(), boot()]), timeout);
  }

  /** What an app would warn of at boot, or an empty string. */
  limitation(kind: Limitation['kind']): string {
    const all = this.admin instanceof RedisAdmin ? this.admin.limitations() : [];
    return all.flatMap((one) => (one.kind === kind ? one.text : [])).join(' ');
  }

  private get key(): string {
    return this.keys[0] as string;
  }

  async lockEverywhere(wait: number): Promise<void> {
    await this.ours.withLock(this.keys, ignore, { wait });
  }

  /** Gives the time from one app's release to the other's grant. */
  async handOver(): Promise<number> {
    const held = await this.ours.acquire(this.key, { wait: this.timeout });
    let isWaiting = true;
    const grant = this.theirs.withLock(this.key, () => performance.now(), {
      wait: 2 * this.timeout,
    });
    grant.catch(() => (isWaiting = false));
    try {
      while (isWaiting && !(await this.ours.inspect(this.key))?.waitingProcesses) {
        await sleep(QUEUE_POLL_INTERVAL);
      }
    } catch (error) {
      await held.release();
      throw error;
    }
    const releasedAt = performance.now();
    await held.release();
    return (await grant) - releasedAt;
  }

  /** Runs the rest of the scripts' code, to find commands that are forbidden. */
  async useOtherFeatures(): Promise<void> {
    const { ours, key } = this;
    await ours.withLock([`${key}:a`, `${key}:b`], ignore);
    await ours.withLock(`${key}:shared`, ignore, { mode: 'shared' });
    await ours.withLock(`${key}:kept`, ignore, { minHold: this.timeout });
    await ours.forceRelease(`${key}:kept`);
  }

  async roundTrip(): Promise<number> {
    const start = performance.now();
    await this.ours.inspect(this.key);
    return performance.now() - start;
  }

  async close(): Promise<void> {
    await Promise.all(this.contexts.map((app) => app.close()));
  }
}
