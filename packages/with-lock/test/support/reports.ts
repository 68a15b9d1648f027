import type { RedisAdmin } from '../../src/redis/redis-admin.js';
import type { App } from './stage.js';

/** What the command line's `show` learns of a key's first holder, without the cost of its process. */
export async function reportOn(locks: App, key: string, timeout = 30_000) {
  const admin = locks['engine'].admin as RedisAdmin;
  const [report] = await admin.report([(await admin.inspect(key))!], timeout);
  return report!.holders[0]!;
}
