import { describe, expect, it } from '@jest/globals';
import type { LockProcess } from '../support/lock-process.js';
import { isFree, queued, SLACK, stopwatch, times } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { reportOn } from '../support/reports.js';
import { single } from '../support/topologies.js';

describe('processes that die or freeze', () => {
  const stage = new RedisStage(single);

  it('fails the first assertHeld() of a holder that was frozen past its lease', async () => {
    const [locks, child] = await Promise.all([stage.app(), stage.process({ ttl: 1000 })]);
    const oldFence = await child.run('acquire', 'key', {});
    const thawed = child.run('freezeThenAssertHeld');
    const held = await locks.acquire('key');
    child.signal('SIGCONT');
    await expect(thawed).rejects.toThrow('LOCK_LOST');
    await expect(child.run('release')).rejects.toThrow('LOCK_LOST');
    expect(held.fence).toBeGreaterThan(oldFence);
    expect(await isFree(await stage.app(), 'key')).toBe(false);
    await held.release();
  });

  it('shows an operator that a frozen holder does not answer, and that it does once it goes on', async () => {
    const [[locks, later], child] = await Promise.all([stage.pair(), stage.process()]);
    await child.run('acquire', 'key', { ttl: 600_000 });
    child.signal('SIGSTOP');
    expect(await reportOn(locks, 'key', 200)).toMatchObject({ status: 'silent', method: null });
    child.signal('SIGCONT');
    expect(await reportOn(later, 'key')).toMatchObject({ status: 'working', method: 'acquire' });
  });

  /** Queues the children and then an app, and gives how long the app waits after the release. */
  async function delayBehind(children: LockProcess[], strike: (child: LockProcess) => unknown) {
    const [holder, last] = await stage.pair();
    const held = await holder.acquire('key');
    const calls = children.map((child) => child.run('acquire', 'key', { wait: 60_000 }));
    await queued(holder, 'key', children.length);
    const waiter = last.acquire('key');
    await queued(holder, 'key', children.length + 1);
    await Promise.all(children.map(strike));
    const elapsed = stopwatch();
    await held.release();
    const handle = await waiter;
    return { delay: elapsed(), handle, calls };
  }

  it('holds a waiter up for about a second behind five killed processes', async () => {
    const children = await Promise.all(times(5, () => stage.process()));
    const { delay } = await delayBehind(children, (child) => child.kill());
    expect(delay).toBeLessThan(1000 + SLACK);
  });

  it('passes a frozen waiter over, and serves it once it thaws', async () => {
    const child = await stage.process();
    const { delay, handle, calls } = await delayBehind([child], () => child.signal('SIGSTOP'));
    expect(delay).toBeLessThan(1000 + SLACK);
    child.signal('SIGCONT');
    await handle.release();
    expect(await calls[0]).toBeGreaterThan(handle.fence);
  });
});
