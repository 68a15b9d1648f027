import { expect, it } from '@jest/globals';
import type { LockEvent } from 'nestjs-with-lock';
import { LockBusyError, LockCancelledError, LockLostError, WithLock } from 'nestjs-with-lock';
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

  it('is shared by objects of one class, and not by two classes that inherit its method', async () => {
    const locks = await stage.app();
    const { work } = counting();
    class Repository {
      @WithLock('load:<id>', once)
      async load(id: number) {
        return `${this.constructor.name} ${id}, run ${await work()}`;
      }
    }
    class Users extends Repository {}
    class Orders extends Repository {}
    const Namesake = class Users extends Repository {};
    const objects = [new Users(), new Orders(), new Users(), new Namesake()];
    expect(await Promise.all(objects.map((one) => locks.bind(one).load(1)))).toEqual([
      'Users 1, run 1',
      'Orders 1, run 2',
      'Users 1, run 1',
      'Users 1, run 3',
    ]);
  });

  it('is left by those who joined it, and by later calls, once it hangs past its maxHold', async () => {
    const locks = await stage.app({ ttl: 100 });
    const hang = latch();
    const hung = locks.withLock('key', () => hang.opened, { ...once, maxHold: 20 });
    expect(await locks.withLock('key', () => 'joiner', once)).toBe('joiner');
    expect(await locks.withLock('key', () => 'later', once)).toBe('later');
    hang.open();
    await failureOf(hung, LockLostError);
  });

  it('does not give others the result of work that lost its lock', async () => {
    const locks = await stage.app();
    const lose = () => locks.forceRelease('key').then(() => 'unguarded');
    const calls = [
      locks.withLock('key', lose, { ...once, onLost: 'return' }),
      locks.withLock('key', () => 'own', once),
    ];
    expect(await Promise.all(calls)).toEqual(['unguarded', 'own']);
  });

  it('cancels those who joined it, and later calls, when it hangs through a shutdown', async () => {
    const locks = await stage.app();
    const [started, hang] = [latch(), latch()];
    const hung = locks.withLock('key', () => (started.open(), hang.opened), once);
    const call = () =>
      failureOf(
        locks.withLock('key', () => 'ran', once),
        LockCancelledError,
      );
    const joiner = call();
    await started.opened;
    await locks.close();
    await Promise.all([joiner, call()]);
    hang.open();
    await failureOf(hung, LockLostError);
  });

  it('neither starts nor is joined in a scope, whose work may be undone', async () => {
    const locks = await stage.app();
    const call = (result: string) => locks.withLock('key', () => nextTurn(result), once);
    const undone = locks.scope(() => call('undone').then((result) => Promise.reject(result)));
    const outcomes = await Promise.allSettled([
      undone,
      call('outside'),
      locks.scope(() => call('inside')),
    ]);
    expect(outcomes).toMatchObject([
      { reason: 'undone' },
      { value: 'outside' },
      { value: 'inside' },
    ]);
  });

  it("answers a refusal with each caller's own onBusy, and lets a more patient one wait on", async () => {
    const [ours, theirs] = await stage.pair({ wait: 0 });
    const held = await theirs.acquire('key');
    const call = (options: object) => ours.withLock('key', () => 'ran', { ...once, ...options });
    const slowHandler = latch();
    const first = call({ onBusy: () => slowHandler.opened.then(() => 'first') });
    const [plain, own, patient] = [call({}), call({ onBusy: () => 'own' }), call({ wait: 60_000 })];
    await failureOf(plain, LockBusyError);
    slowHandler.open();
    expect(await Promise.all([first, own])).toEqual(['first', 'own']);
    await held.release();
    expect(await patient).toBe('ran');
  });

  it("gives no caller's onBusy the busy error that the work threw", async () => {
    const locks = await stage.app({ wait: 0 });
    await locks.acquire('other');
    const work = () => locks.withLock('other', () => 'ran');
    const calls = times(2, () => locks.withLock('key', work, { ...once, onBusy: 'skip' }));
    await Promise.all(calls.map((call) => failureOf(call, LockBusyError)));
  });

  it('is refused with no name, beside a limit, and for a handle', async () => {
    const locks = await stage.app();
    await expect(locks.withLock('key', () => 1, { singleFlight: true })).rejects.toThrow(
      /singleFlight needs a name/,
    );
    await expect(locks.withLock('key', () => 1, { ...once, limit: 2 })).rejects.toThrow(
      /singleFlight and limit/,
    );
    await expect(locks.acquire('key', once)).rejects.toThrow(
      /"singleFlight" here.*no result to share/,
    );
  });
}
