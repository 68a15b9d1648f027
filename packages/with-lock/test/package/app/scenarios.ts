import { Redis } from 'ioredis';
import { RedisLockModule } from 'nestjs-with-lock';
import { MemoryLockStore, RedisLockTestingModule } from 'nestjs-with-lock/testing';
import { assertStaleWriteIsRefused } from './stale-holder.js';
import { assertTwoAppsTakeTurns } from './two-apps.js';

const url = process.env.REDIS_URL!;

/** Each consumer runs these with its own test runner. */
export const scenarios: Record<string, () => Promise<void>> = {
  'a locked method runs on Redis, given a URL': () =>
    assertTwoAppsTakeTurns(() => RedisLockModule.forRoot({ redis: url })),

  "a locked method runs on Redis, given the app's own client": async () => {
    const redis = new Redis(url);
    try {
      await assertTwoAppsTakeTurns(() => RedisLockModule.forRoot({ redis }));
    } finally {
      redis.disconnect();
    }
  },

  'a locked method runs on the memory store': () => {
    const store = new MemoryLockStore();
    return assertTwoAppsTakeTurns(() => RedisLockTestingModule.forRoot({ store }));
  },

  "PostgreSQL refuses a stale holder's write": () =>
    assertStaleWriteIsRefused(RedisLockModule.forRoot({ redis: url }), process.env.DATABASE_URL!),
};
