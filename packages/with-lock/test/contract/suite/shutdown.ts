import { expect, it } from '@jest/globals';
import { LockCancelledError } from 'nestjs-with-lock';
import { failureOf, latch, nextTurn, queued, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

export function shutdown(stage: Stage): void {
  const patient = { shutdownTimeout: 20_000 };

  it('serves the present waiters, and cancels only one that would wait for ever', async () => {
    const [ours, theirs] = await stage.pair(patient);
    const held = await theirs.acquire('key');
    const waiters = times(20, (call) => ours.withLock('key', () => nextTurn(call)));
    const endless = ours.acquire('key', { wait: Infinity });
    await queued(theirs, 'key');
    const closed = ours.close();
    await failureOf(endless, LockCancelledError);
    await held.release();
    expect(await Promise.all(waiters)).toEqual(times(20, (call) => call));
    await closed;
  });

  it('lets a holder finish that waits for a second key, however long its wait', async () => {
    const [ours, theirs] = await stage.pair({ ...patient, wait: Infinity });
    const held = await theirs.acquire('credit');
    const debited = latch();
    const transfer = ours.withLock('debit', () => {
      debited.open();
      return ours.withLock('credit', () => 'done');
    });
    const endless = ours.acquire('credit');
    await debited.opened;
    const closed = ours.close();
    await failureOf(endless, LockCancelledError);
    await held.release();
    expect(await transfer).toBe('done');
    await closed;
  });

  it('waits for a scope that keeps a key', async () => {
    const locks = await stage.app(patient);
    const [taken, commit] = [latch(), latch()];
    const work = async () => {
      await locks.withLock('a', taken.open);
      await commit.opened;
      return locks.withLock('b', () => 'done');
    };
    const scope = locks.scope(work);
    await taken.opened;
    const closed = locks.close();
    await nextTurn().then(commit.open);
    expect(await scope).toBe('done');
    await closed;
  });

  it('cancels those who still wait at shutdownTimeout', async () => {
    const [ours, theirs] = await stage.pair({ shutdownTimeout: 50 });
    await theirs.acquire('key');
    await Promise.all([failureOf(ours.acquire('key'), LockCancelledError), ours.close()]);
  });
}
