import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockUnavailableError, WithLock } from 'nestjs-with-lock';
import { failureOf, queued } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';

const never = () => Promise.reject(new Error('The work ran'));

/** Each app here would wait for ever, so a call that ends has not waited the outage out. */
export function fallbacks(stage: RedisStage): void {
  async function cutOff() {
    const { locks, proxy } = await stage.proxiedApp({ wait: Infinity, redisTimeout: 600_000 });
    const cut = async () => {
      proxy.refuse();
      await waitFor(() => stage.logsLike(/unreachable/).length > 0, 'the outage to be known');
    };
    return { locks, proxy, cut };
  }

  it('answers at once for an outage that is known, with the error, the arguments and this', async () => {
    const { locks, proxy, cut } = await cutOff();
    class Prices {
      readonly last = 'last price';

      @WithLock('key', {
        onUnavailable(this: Prices, error, sku: string) {
          return `${this.last} of ${sku}, for ${error.code}`;
        },
      })
      async refresh(sku: string): Promise<string> {
        return `new price of ${sku}`;
      }
    }
    const prices = locks.bind(new Prices());
    const events: string[] = [];
    locks.events.subscribe(({ type }) => events.push(type));
    await cut();
    expect(await prices.refresh('hat')).toBe('last price of hat, for LOCK_UNAVAILABLE');
    expect(await locks.withLock('key', never, { onUnavailable: 'skip' })).toBeUndefined();
    expect(events).toEqual(['unavailable', 'unavailable']);
    proxy.heal();
    await waitFor(async () => (await prices.refresh('hat')) === 'new price of hat', 'Redis');
  });

  it('answers a call that waits for a busy key when Redis goes away', async () => {
    const theirs = await stage.app();
    const { locks, proxy } = await stage.proxiedApp({ wait: Infinity, redisTimeout: 300 });
    await theirs.acquire('key');
    const call = locks.withLock('key', never, { onUnavailable: () => 'fallback' });
    await queued(theirs, 'key');
    proxy.refuse();
    expect(await call).toBe('fallback');
  });

  it("still enters its caller's key, and does not answer for an error of the work", async () => {
    const { locks, proxy, cut } = await cutOff();
    const skip = { onUnavailable: 'skip' } as const;
    const work = async () => {
      await cut();
      expect(await locks.withLock('key', () => 'entered', skip)).toBe('entered');
      return locks
        .withLock(
          'key',
          () => Promise.reject(new LockUnavailableError({ keys: [], detail: '' })),
          skip,
        )
        .finally(() => proxy.heal());
    };
    await failureOf(locks.withLock('key', work, { reentrant: true }), LockUnavailableError);
  });
}
