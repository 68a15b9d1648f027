import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import type { HeldLock } from 'nestjs-with-lock';
import { currentLock, LockLostError, OnOneInstance } from 'nestjs-with-lock';
import {
  abortOf,
  blockEventLoop,
  failureOf,
  isFree,
  latch,
  queued,
  sleep,
} from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

class Jobs {
  @OnOneInstance()
  async sweep(work: (lock: HeldLock) => unknown = ({ keys }) => keys[0]): Promise<unknown> {
    return work(currentLock());
  }

  @OnOneInstance('Jobs.sweep')
  async tidy(): Promise<string | undefined> {
    return 'tidied';
  }
}

class BoundedJobs {
  @OnOneInstance('bounded', { maxHold: 1500, ttl: 3000 })
  async sweep(work: (lock: HeldLock) => unknown): Promise<unknown> {
    return work(currentLock());
  }

  @OnOneInstance('brief', { maxHold: 20 })
  async tidy(work: (lock: HeldLock) => unknown): Promise<unknown> {
    return work(currentLock());
  }
}

export function onOneInstance(stage: Stage): void {
  it('runs in one app from the first call on, under the lock, and so do the methods of the same key', async () => {
    const jobs = (await stage.pair()).map((locks) => locks.bind(new Jobs()));
    const first = await Promise.all(jobs.map((one) => one.sweep()));
    expect(first.filter(Boolean)).toEqual(['Jobs.sweep']);
    expect(await Promise.all(jobs.map((one) => one.sweep()))).toEqual(first);
    expect(await Promise.all(jobs.map((one) => one.tidy()))).toEqual(
      first.map((key) => key && 'tidied'),
    );
  });

  it('keeps the key until a run has ended at shutdown, and then runs in the next app', async () => {
    const [ours, theirs] = await stage.pair({ shutdownTimeout: 10_000 });
    const [here, there] = [ours.bind(new Jobs()), theirs.bind(new Jobs())];
    const [started, told, finish] = [latch(), latch(), latch()];
    const run = here.sweep(
      ({ signal }) => (
        started.open(),
        abortOf(signal)
          .then(told.open)
          .then(() => finish.opened)
      ),
    );
    await started.opened;
    expect(await there.tidy()).toBeUndefined();
    await queued(theirs, 'Jobs.sweep');
    const closed = ours.close();
    await told.opened;
    expect([await here.tidy(), await there.tidy()]).toEqual([undefined, undefined]);
    finish.open();
    await Promise.all([run, closed]);
    await waitFor(() => there.tidy(), 'the next app to lead');
  });

  it('rejects a run that loses the lock, gives a throw to its caller, and goes on leading', async () => {
    const locks = await stage.app();
    const jobs = locks.bind(new Jobs());
    await expect(jobs.sweep(() => Promise.reject('own'))).rejects.toBe('own');
    const lose = ({ signal }: HeldLock) =>
      locks.forceRelease('Jobs.sweep').then(() => abortOf(signal));
    await failureOf(jobs.sweep(lose), LockLostError);
    await waitFor(() => jobs.tidy(), 'it to lead again');
  });

  it('counts maxHold from the start of each run, so that short runs keep one term', async () => {
    const jobs = (await stage.app()).bind(new BoundedJobs());
    const fences = new Set();
    for (let run = 0; run < 20; run++)
      fences.add(await jobs.sweep(({ fence }) => sleep(100, fence)));
    expect([...fences]).toEqual([expect.any(Number)]);
  });

  it.each<[string, (lock: HeldLock) => unknown]>([
    ['hangs', ({ signal }) => abortOf(signal)],
    ['blocks the event loop', () => blockEventLoop(30)],
  ])('takes the lock from a run that %s past its maxHold', async (_, work) => {
    const jobs = (await stage.app()).bind(new BoundedJobs());
    const error = await failureOf(jobs.tidy(work), LockLostError);
    expect(error.detail).toContain('past its maxHold');
  });

  it("stays beneath its caller's locks and flight", async () => {
    const locks = await stage.app();
    const jobs = locks.bind(new Jobs());
    const once = { singleFlight: true, name: 'report' };
    const inner = () => locks.withLock('key', () => 'entered', { ...once, wait: 0 });
    const outer = () => jobs.sweep((lock) => (lock.fenceOf('key'), inner()));
    expect(await locks.withLock('key', outer, { ...once, reentrant: true })).toBe('entered');
  });

  it.each([false, 'false'])(
    'never runs with leaders: %p, and neither does lead()',
    async (leaders) => {
      const locks = await stage.app({ leaders });
      const leader = locks.lead('key', () => undefined);
      expect([await locks.bind(new Jobs()).tidy(), leader.leading]).toEqual([undefined, false]);
      expect([await isFree(locks, ['Jobs.sweep', 'key']), stage.logs]).toEqual([true, []]);
    },
  );
}

export function terms(stage: Stage): void {
  it("aborts the signal when the work returns, and logs the term's start and end", async () => {
    const locks = await stage.app();
    const signals: AbortSignal[] = [];
    const leader = locks.lead(
      'key',
      ({ signal }) => void signals.push(signal, currentLock().signal),
    );
    await waitFor(() => signals.length >= 4, 'a second term');
    await leader.stop();
    expect(signals.filter(({ aborted }) => !aborted)).toEqual([]);
    expect(stage.logs.slice(0, 2)).toEqual([
      'This process leads "key", for lead.',
      'This process no longer leads "key".',
    ]);
  });

  it('ends at its maxHold, so that another app leads though the work hangs', async () => {
    const [ours, theirs] = await stage.pair({ ttl: 300 });
    const [leading, next] = [latch(), latch()];
    ours.lead('key', () => (leading.open(), next.opened), { maxHold: 20 });
    await leading.opened;
    theirs.lead('key', next.open);
    await next.opened;
    expect(stage.logsLike(/past its maxHold/)).not.toEqual([]);
  });
}
