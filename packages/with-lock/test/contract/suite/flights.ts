import { expect, it } from '@jest/globals';
import type { LockEvent } from 'nestjs-with-lock';
import { LockBusyError, LockCancelledError, WithLock } from 'nestjs-with-lock';
import { failureOf, latch, nextTurn, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

const once = { singleFlight: true, name: 'report' };

function counting() {
  const counter = { runs: 0, work: () => nextTurn(++counter.runs) };
  return counter;
}

export function flights(stage: Stage): void {
  it('gives calls that meet one result or error, tells of each, and keeps nothing', async () => {
    const locks = await stage.app();
    const { work } = counting();
    const events: LockEvent['type'][] = [];
    locks.events.subscribe(({ type }) => events.push(type));
    expect(await Promise.all(times(3, () => locks.withLock('key', work, once)))).toEqual([1, 1, 1]);
    expect(events).toEqual(['acquired', 'released', 'joined', 'joined']);
    const fail = () => work().then((run) => Promise.reject(run));
    const failures = await Promise.allSettled(times(2, () => locks.withLock('key', fail, once)));
    expect(failures).toMatchObject([{ reason: 2 }, { reason: 2 }]);
  });

  it('is shared by the same keys in any order, and only under the same name, method and app', async () => {
    const [ours, theirs] = await stage.pair();
    const { work } = counting();
    class Reports {
      @WithLock(['a', 'b'], once)
      first() {
        return work();
      }

      @WithLock(['a', 'b'], once)
      second() {
        return work();
      }
    }
    const reports = ours.bind(new Reports());
    const runs = await Promise.all([
      ours.withLock(['a', 'b'], work, once),
      ours.withLock(['b', 'a'], work, once),
      reports.first(),
      reports.first(),
      reports.second(),
      ours.withLock(['a'], work, once),
      ours.withLock(['a', 'b'], work, { ...once, name: 'other' }),
      theirs.withLock(['a', 'b'], work, once),
    ]);
    expect([runs[1], runs[3], new Set(runs).size]).toEqual([runs[0], runs[2], 6]);
  });

  it.each([0, 1])('goes on for the others when call %d leaves', async (leaver) => {
    const [ours, theirs] = await stage.pair();
    const { work } = counting();
    const held = await theirs.acquire('key');
    const clients = times(4, () => new AbortController());
    const calls = clients.map(({ signal }) => ours.withLock('key', work, { ...once, signal }));
    clients[leaver]!.abort();
    await failureOf(calls.splice(leaver, 1)[0]!, LockCancelledError);
    await held.release();
    expect(await Promise.all(calls)).toEqual([1, 1, 1]);
  });

  it('is not joined from beneath itself, from its onBusy, or from a scope that keeps its key', async () => {
    const locks = await stage.app({ wait: 0 });
    const call = (work: () => unknown, more = {}) =>
      locks.withLock('key', work, { ...once, ...more });
    expect(await call(() => call(() => 'inner'), { reentrant: true })).toBe('inner');
    await failureOf(
      call(() => call(() => 'inner')),
      LockBusyError,
    );
    const [kept, outsideWaits] = [latch(), latch()];
    const scoped = locks.scope(async () => {
      await locks.withLock('key', kept.open);
      await outsideWaits.opened;
      return call(() => 'inside');
    });
    await kept.opened;
    expect(
      await call(() => 'ran', { onBusy: () => call(() => 'ran', { onBusy: 'skip' }) }),
    ).toBeUndefined();
    const outside = call(() => 'outside', { wait: 10_000 });
    outsideWaits.open();
    expect(await Promise.all([scoped, outside])).toEqual(['inside', 'outside']);
  });

  it('does not let two flights wait for each other for ever', async () => {
    const locks = await stage.app({ wait: 50 });
    const both = latch();
    let inside = 0;
    const cross = (own: string, other: string) =>
      locks.withLock(
        own,
        async () => {
          await (++inside === 2 ? both.open() : both.opened);
          return locks.withLock(other, () => 'never', once);
        },
        once,
      );
    await Promise.all(
      [cross('a', 'b'), cross('b', 'a')].map((call) => failureOf(call, LockBusyError)),
    );
  });

  it('is refused beside a limit, and for a handle', async () => {
    const locks = await stage.app();
    await expect(locks.withLock('key', () => 1, { ...once, limit: 2 })).rejects.toThrow(
      /singleFlight and limit/,
    );
    await expect(locks.acquire('key', once)).rejects.toThrow(
      /"singleFlight" here.*no result to share/,
    );
  });
}
