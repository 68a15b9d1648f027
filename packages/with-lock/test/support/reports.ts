import type { RedisSession } from '../../src/redis/redis-store.js';
import type { App } from './stage.js';

/** What the command line's `show` learns of a key's first holder, without the cost of its process. */
export async function reportOn(locks: App, key: string, timeout = 30_000) {
  const { operator } = locks['engine'].runtime.store as RedisSession;
  const [report] = await operator.report([(await operator.inspect(key))!], timeout);
  return report!.holders[0]!;
}
