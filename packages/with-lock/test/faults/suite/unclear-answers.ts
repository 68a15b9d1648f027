import type { FaultProxy } from '@app/dev-servers';
import { expect, it, jest } from '@jest/globals';
import { isFree, queued, sleep, unavailability } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';

/** No test outlasts it, so a key that is free was freed. */
const ttl = 600_000;

export function unclearAnswers(stage: RedisStage): void {
  const dropReplyAboutKey = (proxy: FaultProxy) =>
    proxy.dropNextReply((request) => request.includes(`${stage.prefix}key`));

  it.each([0, 10_000])('gets the lock with wait: %d when the grant is dropped', async (wait) => {
    const rival = await stage.app();
    const { locks, proxy } = await stage.proxiedApp({ ttl, redisTimeout: 5000 });
    const dropped = dropReplyAboutKey(proxy);
    expect(await locks.withLock('key', () => isFree(rival, 'key'), { wait })).toBe(false);
    await dropped;
    expect(await isFree(rival, 'key')).toBe(true);
  });

  it('frees all the permits of a request for several whose grant is dropped', async () => {
    const { locks, proxy } = await stage.proxiedApp({ ttl, redisTimeout: 5000 });
    const writer = await locks.acquire('key');
    const holders = Promise.all([0, 1, 2].map(() => locks.acquire('key', { limit: 3 })));
    const asksForThree = (request: Buffer) => request.includes('$1\r\n3\r\n$1\r\n1\r\n$1\r\n3\r\n');
    await Promise.all([proxy.dropNextReply(asksForThree), writer.release(), holders]);
    expect((await locks.inspect('key'))?.holders).toMatchObject([{ weight: 3 }]);
  });

  it('frees a key that was taken for a call that gave up, once Redis answers', async () => {
    const { locks, proxy } = await stage.proxiedApp({ ttl, redisTimeout: 600 });
    const work = jest.fn();
    const cutOff = dropReplyAboutKey(proxy).then(() => proxy.refuse());
    await unavailability(locks.withLock('key', work, { wait: 0 }));
    await cutOff;
    await stage.until('key', 'taken');
    proxy.heal();
    await stage.until('key', 'free');
    expect(work).not.toHaveBeenCalled();
  });

  it("gives the result, and spares the next holder, when the release's reply is dropped", async () => {
    const rival = await stage.app();
    const { locks, proxy } = await stage.proxiedApp({ ttl });
    const held = await locks.acquire('key');
    const waiter = rival.acquire('key');
    await queued(rival, 'key');
    await Promise.all([dropReplyAboutKey(proxy), held.release()]);
    const next = await waiter;
    expect(await isFree(locks, 'key')).toBe(false);
    await next.release();
    expect(stage.logsLike(/lost the lock/)).toEqual([]);
  });

  it("keeps the lock when a renewal's reply is dropped", async () => {
    const { locks, proxy } = await stage.proxiedApp({ ttl: 1500 });
    const work = async () => {
      await dropReplyAboutKey(proxy);
      return sleep(1100, 'kept');
    };
    expect(await locks.withLock('key', work)).toBe('kept');
  });

  it('does not start the work on a grant that arrives after its lease', async () => {
    const rival = await stage.app();
    const { locks, proxy } = await stage.proxiedApp({ ttl: 700, redisTimeout: 10_000 });
    const work = jest.fn();
    proxy.delay(60_000, 'replies');
    const call = locks.withLock('key', work);
    await stage.until('key', 'taken');
    const held = await rival.acquire('key');
    proxy.heal();
    await queued(rival, 'key');
    expect(work).not.toHaveBeenCalled();
    await held.release();
    await call;
    expect(work).toHaveBeenCalledTimes(1);
  });
}
