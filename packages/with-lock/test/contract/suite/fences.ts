import { expect, it } from '@jest/globals';
import { currentLock } from 'nestjs-with-lock';
import { expectRising, fenceFrom, times } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import type { Stage } from '../../support/stage.js';

export function fences(stage: Stage): void {
  it('gives each holder a higher fence, through hand-overs, lists and other apps', async () => {
    const apps = await Promise.all(times(3, () => stage.app()));
    const seen: number[] = [];
    const record = () => seen.push(currentLock().fenceOf('key'));
    const keysOf = (call: number) => (call % 100 === 0 ? ['a', 'key'] : 'key');
    await Promise.all(times(3000, (call) => apps[call % 3]!.withLock(keysOf(call), record)));
    expect(seen).toHaveLength(3000);
    expectRising(seen);
  });

  it('points to fenceOf when a list is asked for its one fence', async () => {
    const held = await (await stage.app()).acquire(['a', 'b']);
    expect(() => held.fence).toThrow(/fenceOf/);
    expect(() => held.fenceOf('c')).toThrow(/"c"/);
  });

  it("gives an inner call the fence of an enclosing call's key", async () => {
    const locks = await stage.app();
    await locks.withLock('outer', async ({ fence }) => {
      expect(await locks.withLock('inner', (lock) => lock.fenceOf('outer'))).toBe(fence);
    });
  });
}

export function fencesAfterDataLoss(stage: RedisStage): void {
  it('gives a higher fence, even to a new app, after Redis has lost its data', async () => {
    const before = await fenceFrom(await stage.app(), 'key');
    await stage.onPrimaries('FLUSHALL');
    expectRising([before, await fenceFrom(await stage.app(), 'key')]);
  });

  it("keeps fences rising when Redis's clock is behind the last one", async () => {
    const [ours, theirs] = await stage.pair();
    const anHourAhead = (await fenceFrom(ours, 'key')) + 3_600_000_000;
    const primary = await stage.primaryOf('key');
    const [state] = (await primary.call('KEYS', `${stage.prefix}*state`)) as [string];
    await primary.call('HSET', state, '\0fence', anHourAhead);
    const fromTheHighest = await fenceFrom(theirs, 'key');
    await primary.call('FLUSHALL');
    expectRising([anHourAhead, fromTheHighest, await fenceFrom(theirs, 'key')]);
  });
}
